package shown

import (
	"encoding/base64"
	"hash/maphash"
	"iter"
	"math/bits"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/k8sstore"
)

const (
	// minValue is the length from which a value is masked. A shorter one stands in
	// many lines by chance, and masking those would give it away.
	minValue = 4
	// minPart is the length from which a value is masked even within a longer word,
	// and from which a word of a value is masked by itself.
	minPart = 8
	// A long value is looked for in pieces of maxPiece bytes. That bounds the work at
	// each place in a text, whatever the values are, and finds one that was cut short.
	maxPiece = 32

	headBits = 16
)

var seed = maphash.MakeSeed()

// piecesOf returns the texts to look for. None holds a line break.
func piecesOf(secret *k8sstore.Object) (pieces []string) {
	add := func(form string) {
		for rest := form; len(rest) > maxPiece; rest = rest[maxPiece:] {
			pieces = append(pieces, rest[:maxPiece])
		}
		if len(form) >= minValue {
			pieces = append(pieces, form[max(0, len(form)-maxPiece):])
		}
	}
	addQuoted := func(form string) { // as errors show it
		if quoted := strconv.Quote(form); len(quoted) > len(form)+2 {
			add(quoted[1 : len(quoted)-1])
		}
	}
	for _, encoded := range gjson.Get(secret.JSON(), "data").Map() {
		decoded, _ := base64.StdEncoding.DecodeString(encoded.Str) // or else the encoded form is all that there is
		plain := string(decoded)
		if strings.HasPrefix(plain, "-----BEGIN CERTIFICATE-----") && !strings.Contains(plain, "PRIVATE KEY") {
			continue // public
		}
		for form := range strings.FieldsSeq(encoded.Str) {
			add(form)
		}
		if !strings.Contains(plain, "-----BEGIN ") {
			addQuoted(plain)
		}
		armoured, public := false, false
		for line := range strings.Lines(plain) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "-----") && strings.HasSuffix(line, "-----") {
				armoured = strings.HasPrefix(line, "-----BEGIN ")
				public = armoured && !strings.Contains(line, "PRIVATE")
				continue
			}
			if public {
				continue
			}
			if add(line); armoured {
				continue
			}
			addQuoted(line)
			// HAProxy quotes single words, and escaping leaves them whole.
			for word := range wordsOf(line) {
				if len(word) >= minPart && len(word) < len(line) {
					add(word)
				}
			}
		}
	}
	return pieces
}

func wordsOf(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r < 0x80 && !isAlphanumeric(byte(r)) && r != '-' && r != '_' })
}

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// An index finds pieces in a text. It holds only their hashes.
type index struct {
	uses map[uint64]int32
	// lengths has bit n-1 set, at the head of each piece of n bytes that was ever added.
	lengths *[1 << headBits]uint32
}

func head(s string) uint32 {
	return (uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24) * 0x9E3779B1 >> (32 - headBits)
}

// add returns what to give to remove.
func (x *index) add(pieces []string) (prints []uint64) {
	if x.uses == nil {
		x.uses, x.lengths = map[uint64]int32{}, new([1 << headBits]uint32)
	}
	prints = make([]uint64, len(pieces))
	for i, piece := range pieces {
		prints[i] = maphash.String(seed, piece)
		x.uses[prints[i]]++
		x.lengths[head(piece)] |= 1 << (len(piece) - 1)
	}
	return prints
}

func (x *index) remove(prints []uint64) {
	for _, p := range prints {
		if x.uses[p]--; x.uses[p] == 0 {
			delete(x.uses, p)
		}
	}
}

// mask replaces each stretch of pieces that touch or overlap.
func (x *index) mask(text string) string {
	if len(x.uses) == 0 {
		return text
	}
	var masked strings.Builder
	end := -1 // of the last stretch
	for i := range len(text) - minValue + 1 {
		if n := x.longestAt(text, i); n > 0 {
			if i > end {
				masked.WriteString(text[max(end, 0):i] + redact.Mask)
			}
			end = max(end, i+n)
		}
	}
	if end < 0 {
		return text
	}
	return masked.String() + text[end:]
}

func (x *index) longestAt(text string, i int) int {
	for lengths := x.lengths[head(text[i:])]; lengths != 0; {
		n := bits.Len32(lengths)
		lengths &^= 1 << (n - 1)
		if i+n > len(text) {
			continue
		}
		if n < minPart && (joined(text, i) || joined(text, i+n)) {
			continue
		}
		if x.uses[maphash.String(seed, text[i:i+n])] > 0 {
			return n
		}
	}
	return 0
}

// joined reports whether offset i lies within a word.
func joined(text string, i int) bool {
	return 0 < i && i < len(text) && isAlphanumeric(text[i-1]) && isAlphanumeric(text[i])
}
