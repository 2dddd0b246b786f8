package gotemplate

import (
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/templating/internal/regex"
)

// reach is how much of its arguments a function looks at.
type reach uint8

const (
	walks  reach = iota // all of them, to any depth; assumed of a function that is not listed
	copies              // their top level
	pairs               // the keys among them wholly, and the values not at all
	picks               // next to nothing: it returns one of them, or a part of one
)

// A cost says what must be checked before a function is called.
type cost struct {
	reach reach
	fixed int // the bytes that a function which picks still adds
	// predict, given the size of the arguments, returns the most memory that the
	// call may take. It is needed where that is more than a few times their size,
	// or where the call may be slow. Floats keep products from overflowing.
	predict func(args []any, size float64) (float64, error)
}

// maxWork bounds the byte comparisons of a call that is slower than linear.
const maxWork = 1 << 30

func costOf(name string) cost {
	// A "must" function differs from its twin only in how it fails.
	if twin, ok := strings.CutPrefix(name, "must"); ok {
		name = strings.ToLower(twin[:1]) + twin[1:]
	}
	switch name {
	case "get", "unset", "hasKey", "dig", "first", "last", "default", "empty", "coalesce", "all", "any",
		"ternary", "kindOf", "kindIs", "typeOf", "typeIs", "typeIsLike":
		return cost{reach: picks}
	case "set":
		return cost{reach: picks, fixed: memberSize}
	case "list", "tuple", "append", "push", "prepend", "concat", "rest", "initial", "reverse", "compact",
		"keys", "values", "pick", "omit", "pluck":
		return cost{reach: copies}
	case "dict":
		return cost{reach: pairs}
	case "uniq":
		return slow(func(args []any, size float64) float64 { return length(args[0]) * size })
	case "without", "addf", "subf", "mulf", "divf":
		return slow(func(args []any, size float64) float64 { return float64(len(args)) * (size + 300*float64(len(args))) })
	case "trimAll", "trimall":
		return slow(func(args []any, _ float64) float64 { return length(args[0]) * length(args[1]) })
	case "genCAWithKey", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey", "buildCustomCert",
		"semver", "semverCompare":
		return slow(func(_ []any, size float64) float64 { return size * size }) // at most 32 KiB
	case "regexMatch", "regexFind":
		return cost{predict: search}
	case "regexFindAll", "regexSplit", "regexReplaceAll", "regexReplaceAllLiteral":
		return cost{predict: searchAll}
	}
	if growth := growthOf(name); growth != nil {
		return cost{predict: func(args []any, size float64) (float64, error) { return growth(args, size), nil }}
	}
	return cost{}
}

// growthOf returns the size of the result of a function that can make much from little.
func growthOf(name string) func(args []any, size float64) float64 {
	switch name {
	case "repeat":
		return func(args []any, _ float64) float64 { return number(args[0]) * length(args[1]) }
	case "randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes":
		// Each character is a read of the system's random source, so time runs out before memory.
		return func(args []any, _ float64) float64 { return 256 * number(args[0]) }
	case "until":
		return func(args []any, _ float64) float64 { return span(0, number(args[0]), 1) }
	case "untilStep":
		return func(args []any, _ float64) float64 { return span(number(args[0]), number(args[1]), number(args[2])) }
	case "seq":
		return func(args []any, _ float64) float64 {
			switch len(args) {
			case 1:
				return 2 * span(1, number(args[0]), 1)
			case 2:
				return 2 * span(number(args[0]), number(args[1]), 1)
			case 3:
				return 2 * span(number(args[0]), number(args[2]), number(args[1]))
			}
			return 0
		}
	case "indent", "nindent":
		return func(args []any, size float64) float64 { return size + number(args[0])*(count(args[1], "\n")+1) }
	case "replace":
		return func(args []any, size float64) float64 { return size + count(args[2], args[0])*length(args[1]) }
	case "wrapWith":
		return func(args []any, size float64) float64 {
			return size + (2*length(args[2])/max(1, number(args[0]))+1)*length(args[1])
		}
	case "join":
		return func(args []any, size float64) float64 { return size + length(args[0])*length(args[1]) }
	case "split", "splitn", "splitList":
		return func(args []any, size float64) float64 { return size + 2*memberSize*count(args[len(args)-1], args[0]) }
	case "chunk":
		return func(args []any, size float64) float64 { return 4*size + elementSize*math.Abs(number(args[0])) }
	case "fromJson":
		return func(_ []any, size float64) float64 { return 24 * size }
	case "toJson", "toRawJson", "toPrettyJson", "quote", "html", "js", "urlquery", "shuffle", "deepCopy":
		return func(_ []any, size float64) float64 { return 6 * size }
	case "printf":
		return printfSize
	}
	return nil
}

func slow(work func(args []any, size float64) float64) cost {
	return cost{predict: func(args []any, size float64) (float64, error) {
		if work(args, size) > maxWork {
			return 0, limitf("the call would take too long on values of this size")
		}
		return size, nil
	}}
}

func number(v any) float64 {
	n, _ := v.(int)
	return float64(n)
}

func length(v any) float64 {
	if r := reflect.ValueOf(v); r.Kind() == reflect.String || r.Kind() == reflect.Slice {
		return float64(r.Len())
	}
	return 0
}

func count(text, part any) float64 {
	s, _ := text.(string)
	p, _ := part.(string)
	return float64(strings.Count(s, p))
}

// span is the memory of the numbers from start to stop.
func span(start, stop, step float64) float64 {
	if math.Abs(start)+math.Abs(stop)+math.Abs(step) > 1<<53 {
		return math.Inf(1) // Sprig's counter could wrap around and never end
	}
	return 4 * elementSize * math.Abs(stop-start) / max(1, math.Abs(step))
}

var (
	verb   = regexp.MustCompile(`%[-+# 0-9.*\[\]]*`)
	digits = regexp.MustCompile(`\d+`)
)

// printfSize allows for widths, which pad each element of a list, and for
// indexes, with which every verb may print the largest argument.
func printfSize(args []any, size float64) float64 {
	const maxWidth = 1e6 // fmt's own bound on a width that is an argument
	format, _ := args[0].(string)
	if strings.Count(format, "%") > 1<<16 {
		return math.Inf(1)
	}
	elements, star := 1.0, 0.0
	for _, arg := range args[1:] {
		switch v := reflect.ValueOf(arg); {
		case v.CanInt():
			star = max(star, min(math.Abs(float64(v.Int())), maxWidth))
		case v.CanUint():
			star = max(star, min(float64(v.Uint()), maxWidth))
		case v.Kind() > reflect.Complex128 && v.Kind() != reflect.String:
			elements = elementSize + size/elementSize
		}
	}
	total := 5 * size
	for _, flags := range verb.FindAllString(format, -1) {
		width := star * float64(strings.Count(flags, "*"))
		for _, text := range digits.FindAllString(flags, -1) {
			n, _ := strconv.ParseFloat(text, 64) // too many digits give infinity
			width += n
		}
		total += width * elements
		if strings.Contains(flags, "[") {
			total += 5 * size
		}
	}
	return total
}

// compile fails for a pattern that is too costly. One that is merely wrong is
// left to Sprig, whose functions differ in what they make of it.
func compile(args []any) (re *regex.Regexp, text string, _ error) {
	pattern, _ := args[0].(string)
	text, _ = args[1].(string)
	re, err := regex.Compile(pattern)
	if err != nil && strings.HasPrefix(err.Error(), "error parsing regexp") {
		return nil, "", nil
	} else if err == nil {
		_, err = re.For(text)
	}
	if err != nil {
		return nil, "", limitf("%v", err)
	}
	return re, text, nil
}

func search(args []any, size float64) (float64, error) {
	_, _, err := compile(args)
	return size, err
}

// searchAll finds the matches under limits, before Sprig finds them under none.
func searchAll(args []any, size float64) (float64, error) {
	re, text, err := compile(args)
	if re == nil {
		return size, err
	}
	if len(text)*elementSize*8 > maxMemory { // each byte may be a match
		return 0, errMemory()
	}
	matches, err := re.FindAll(text, -1)
	if err != nil {
		return 0, limitf("%v", err)
	}
	return size + float64(len(matches))*(elementSize+length(args[2])) + count(args[2], "$")*length(text), nil
}
