//go:build !linux

package files

import "os"

// isOpenForWriting can only be answered on Linux.
func isOpenForWriting(*os.File) bool { return false }
