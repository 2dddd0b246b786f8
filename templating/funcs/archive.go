package funcs

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/open2b/scriggo/native"
)

const (
	maxArchiveEntries = 10_000
	maxArchiveSize    = 64 << 20 // expanded, headers and skipped entries included
)

var errArchiveTooLarge = fmt.Errorf("the archive expands to more than %d MiB", maxArchiveSize>>20)

func archiveFuncs() native.Declarations {
	return native.Declarations{"untar_gz": untarGz}
}

// untarGz returns the regular files of an archive by path; on any error, none.
func untarGz(archive string) (map[string]string, error) {
	files, err := expand(archive)
	if err != nil {
		return map[string]string{}, fmt.Errorf("untar_gz: %w", err)
	}
	return files, nil
}

func expand(archive string) (map[string]string, error) {
	if archive == "" {
		return nil, errors.New("the archive is empty")
	}
	unzipped, err := gzip.NewReader(strings.NewReader(archive))
	if err != nil {
		return nil, err
	}
	stream := &io.LimitedReader{R: unzipped, N: maxArchiveSize + 1}
	files, err := readEntries(tar.NewReader(stream))
	if err == nil {
		_, err = io.Copy(io.Discard, stream) // gzip checks its checksum at the very end
	}
	if stream.N == 0 {
		return nil, errArchiveTooLarge
	}
	return files, err
}

func readEntries(entries *tar.Reader) (map[string]string, error) {
	files := map[string]string{}
	room := int64(maxArchiveSize) // a sparse file is larger than its share of the stream
	for range maxArchiveEntries + 1 {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return files, nil
		case err != nil:
			return nil, err
		case leavesArchive(header.Name):
			return nil, fmt.Errorf("entry %.100q points outside the archive", header.Name)
		case header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeGNUSparse:
			continue
		case header.Size > room:
			return nil, errArchiveTooLarge
		}
		room -= header.Size
		var content strings.Builder
		if _, err := io.CopyN(&content, entries, header.Size); err != nil {
			return nil, fmt.Errorf("entry %.100q: %w", header.Name, err)
		}
		files[header.Name] = content.String()
	}
	return nil, fmt.Errorf("the archive has more than %d entries", maxArchiveEntries)
}

func leavesArchive(name string) bool {
	name = strings.ReplaceAll(name, `\`, "/")
	return strings.HasPrefix(name, "/") || slices.Contains(strings.Split(name, "/"), "..")
}
