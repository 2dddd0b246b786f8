// Package examples embeds the example folders, for the playground to open.
package examples

import "embed"

// Files holds the manifests and the README of each folder. A folder that has a
// README is a set of inputs for platen.
//
//go:embed */*.yaml */README.md
var Files embed.FS
