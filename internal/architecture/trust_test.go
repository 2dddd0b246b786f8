package architecture

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTestsThatTheTrustPageNamesExist(t *testing.T) {
	root := os.DirFS("../..")
	var tests strings.Builder
	require.NoError(t, fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, "_test.go") {
			var source []byte
			source, err = fs.ReadFile(root, path)
			tests.Write(source)
		}
		return err
	}))
	page, err := fs.ReadFile(root, "docs/trust.md")
	require.NoError(t, err)
	names := regexp.MustCompile("`(Test\\w+)`").FindAllSubmatch(page, -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.True(t, strings.Contains(tests.String(), "\nfunc "+string(name[1])+"("), "there is no %s", name[1])
	}
}
