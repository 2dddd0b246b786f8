// Package architecture has no code. Its tests hold the module to its layering:
// which packages are pure, and what each may import.
package architecture
