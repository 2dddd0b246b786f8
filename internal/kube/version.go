package kube

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"
)

// Versions returns the API server's own version, such as "v1.37.2", and every
// apiVersion that it serves.
func (c *Client) Versions(ctx context.Context) (server string, apiVersions []string, err error) {
	version, err := do(ctx, c.rest.Get().AbsPath("/version"))
	if err != nil {
		return "", nil, fmt.Errorf("read the server's version: %w", err)
	}
	apiVersions, err = c.apiVersions(ctx)
	return gjson.GetBytes(version, "gitVersion").Str, apiVersions, err
}

func (c *Client) apiVersions(ctx context.Context) ([]string, error) {
	groups, err := do(ctx, c.rest.Get().AbsPath("/apis"))
	if err != nil {
		return nil, fmt.Errorf("list API groups: %w", err)
	}
	versions := []string{"v1"}
	for _, v := range gjson.GetBytes(groups, "groups.#.versions.#.groupVersion|@flatten").Array() {
		versions = append(versions, v.Str)
	}
	return versions, nil
}
