package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/command"
)

func TestPlaygroundServesTheInputsAtItsLink(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, stdout := io.Pipe()
	root := newRootCommand()
	root.SetArgs([]string{"playground", "--port", "0", "-f", "-"})
	root.SetIn(strings.NewReader("\xff\xfe#\x00 \x00m\x00i\x00n\x00e\x00")) // UTF-16
	root.SetOut(stdout)
	root.SetErr(io.Discard)
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- command.Run(ctx, root)
	}()
	link, err := bufio.NewReader(printed).ReadString('\n')
	require.NoError(t, err)
	require.Regexp(t, `^http://127\.0\.0\.1:\d+/#\w{26}\n$`, link)

	page, token, _ := strings.Cut(strings.TrimSpace(link), "#")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, page+"api/examples", strings.NewReader("{}"))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(body), `{"name":"stdin.yaml","text":"# mine"}`)

	stop()
	assert.Equal(t, 0, <-status)
}
