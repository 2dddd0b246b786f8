package fieldpath

import "github.com/tidwall/gjson"

// All returns the JSON of every value that p selects, in order.
func (p Path) All(json string) []string { return appendAll(nil, gjson.Parse(json), p.steps) }

func appendAll(found []string, v gjson.Result, steps []step) []string {
	if len(steps) == 0 {
		return append(found, v.Raw)
	}
	eachChild(v, func(key, child gjson.Result) bool {
		if selects(&steps[0], key, child) {
			found = appendAll(found, child, steps[1:])
		}
		return true
	})
	return found
}
