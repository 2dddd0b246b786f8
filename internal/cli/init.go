package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/internal/starter"
)

func newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init DIR",
		Short: "Write the default config, with a sample snippet and its test",
		Long:  "Write DIR/" + starter.FileName + ", ready to edit. DIR is made if it is missing, and no file is ever replaced.",
		Example: `  platen init ingress
  platen validate -f ingress --skip-bundled`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := filepath.Clean(args[0])
			path := filepath.Join(dir, starter.FileName)
			if err := writeStarter(path); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already, and is left as it is", path)
			} else if err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), `Wrote %s. Put your manifests beside it, and then:

  platen validate -f %[2]s --skip-bundled   # run its test
  platen playground -f %[2]s                # try changes in a browser
  platen serve -f %[2]s                     # serve traffic
`, path, shellWord(dir))
			return err
		},
	}
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes text, if a shell would not take it for one word as it is.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func writeStarter(path string) error {
	config, err := starter.Config()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(config)
	return errors.Join(err, file.Close())
}
