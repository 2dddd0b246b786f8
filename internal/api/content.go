package api

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"
)

// MaxContent is the most that published content may inflate to.
const MaxContent = 64 << 20

// Checksum returns the checksum of a plain text.
func Checksum(text string) string {
	hash := sha256.New()
	_, _ = io.Copy(hash, io.LimitReader(strings.NewReader(text), int64(len(text)))) // in pieces, not as a copy
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// Pack returns text as it is published: compressed if it is longer than
// threshold, or holds bytes that JSON cannot carry.
func Pack(text string, threshold int64) (content string, compressed bool, err error) {
	if len(text) > MaxContent { // or nobody could read the set that it is in
		return "", false, fmt.Errorf("it is larger than %d MiB", MaxContent>>20)
	}
	if int64(len(text)) <= threshold && utf8.ValidString(text) {
		return text, false, nil
	}
	var out strings.Builder
	encoded := base64.NewEncoder(base64.StdEncoding, &out)
	zw, err := zstd.NewWriter(encoded, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<18),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return "", false, fmt.Errorf("compress: %w", err)
	}
	_, err = io.Copy(zw, io.LimitReader(strings.NewReader(text), int64(len(text))))
	if err := errors.Join(err, zw.Close(), encoded.Close()); err != nil {
		return "", false, fmt.Errorf("compress: %w", err)
	}
	return out.String(), true, nil
}

// Unpack returns the plain text of published content, having verified its checksum.
func (s Stored) Unpack(content string) (string, error) {
	if s.Compressed {
		zr, err := zstd.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(content)),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxContent))
		if err != nil {
			return "", fmt.Errorf("decompress %s: %w", s.Path, err)
		}
		defer zr.Close()
		var text strings.Builder
		if _, err := io.Copy(&text, io.LimitReader(zr, MaxContent+1)); err != nil {
			return "", fmt.Errorf("decompress %s: %w", s.Path, err)
		}
		if text.Len() > MaxContent {
			return "", fmt.Errorf("decompress %s: it is larger than %d MiB", s.Path, MaxContent>>20)
		}
		content = text.String()
	}
	if Checksum(content) != s.Checksum {
		return "", fmt.Errorf("%s does not match its checksum", s.Path)
	}
	return content, nil
}
