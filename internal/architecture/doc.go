// Package architecture has no code. Its tests hold the module to its layering, to
// the names that it has promised, and to what its manual refers to.
package architecture
