package document

import (
	"encoding/binary"
	"strconv"

	"github.com/tidwall/gjson"
)

// LineTable holds the lines of a document's values in about a byte each, so that
// a fault found later in its JSON can be traced to its line without the tree.
// It lists, in the order of AppendJSON, each line less the one before.
type LineTable string

// LineTable returns the table that goes with n's AppendJSON.
func (n Node) LineTable() LineTable {
	var table []byte
	previous := 0
	var add func(Node)
	add = func(n Node) {
		table = binary.AppendVarint(table, int64(n.Line-previous))
		previous = n.Line
		for _, item := range n.sortedItems() {
			add(item)
		}
	}
	add(n)
	return LineTable(table)
}

// Line returns the line of the value that path leads to within json or, if it is
// absent, of its nearest ancestor. Array indexes are given in decimal.
func (t LineTable) Line(json string, path ...string) int {
	position := 0
	for v := gjson.Parse(json); len(path) > 0 && v.Type == gjson.JSON; path = path[1:] {
		skipped, found := 1, false
		v.ForEach(func(key, child gjson.Result) bool {
			if key.Type == gjson.Number {
				key.Str = strconv.Itoa(int(key.Num))
			}
			if found = key.Str == path[0]; found {
				v = child
			} else {
				skipped += countValues(child)
			}
			return !found
		})
		if !found {
			break
		}
		position += skipped
	}
	line := 0
	for table := []byte(t); position >= 0 && len(table) > 0; position-- {
		delta, size := binary.Varint(table)
		line, table = line+int(delta), table[size:]
	}
	return line
}

func countValues(v gjson.Result) int {
	count := 1
	if v.Type == gjson.JSON {
		v.ForEach(func(_, child gjson.Result) bool {
			count += countValues(child)
			return true
		})
	}
	return count
}
