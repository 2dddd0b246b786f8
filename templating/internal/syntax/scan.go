package syntax

import (
	"go/scanner"
	"go/token"
	"regexp"
	"strings"
)

// Tokens that Go lacks.
const (
	tokText  token.Token = token.TILDE + 200 + iota
	tokShow              // {{
	tokStmt              // {%
	tokBlock             // {%%
	tokClose             // the end of any of those three
	tokArrow             // =>
)

type item struct {
	kind   token.Token
	offset int
	text   string
	// piece is set on tokText and on the tokens that open a tag.
	piece *piece
}

// A piece is a stretch of the source: text, a tag or a comment.
type piece struct {
	start, end int
	// node is set for text. Its content is filled in once all tags are known.
	node *Text
	// trimBefore and trimAfter record a tag's - markers.
	trimBefore, trimAfter bool
	// vanishes is set for a tag that takes its line with it if it stands alone.
	vanishes bool
}

type lexer struct {
	src    *Source
	bytes  []byte
	items  []item
	pieces []*piece
}

func (l *lexer) fail(offset int, format string, args ...any) {
	panic(Errorf(Pos{l.src, offset}, format, args...))
}

func (l *lexer) scan() {
	text := l.src.Text
	l.bytes = []byte(text)
	for at := 0; at < len(text); {
		next := nextTag(text, at)
		l.text(at, next)
		switch rest := text[next:]; {
		case rest == "":
			at = next
		case strings.HasPrefix(rest, "{#"):
			at = l.comment(next)
		case strings.HasPrefix(rest, "{{"):
			at = l.tag(next, tokShow, "{{", "}}")
		case strings.HasPrefix(rest, "{%%"):
			at = l.tag(next, tokBlock, "{%%", "%%}")
		case rawStart.MatchString(rest):
			at = l.raw(next)
		default:
			at = l.tag(next, tokStmt, "{%", "%}")
		}
	}
	l.items = append(l.items, item{kind: token.EOF, offset: len(text)})
}

func nextTag(text string, at int) int {
	for {
		i := strings.IndexByte(text[at:], '{')
		if i < 0 || at+i+1 == len(text) {
			return len(text)
		}
		at += i + 1
		if c := text[at]; c == '{' || c == '%' || c == '#' {
			return at - 1
		}
	}
}

func (l *lexer) text(start, end int) {
	if start < end {
		p := &piece{start: start, end: end, node: &Text{Pos: Pos{l.src, start}}}
		l.pieces = append(l.pieces, p)
		l.items = append(l.items, item{kind: tokText, offset: start, text: l.src.Text[start:end], piece: p})
	}
}

// silent records a tag that leaves no token, and returns its end.
func (l *lexer) silent(start, end int) int {
	inner := l.src.Text[start+2 : end-2]
	l.pieces = append(l.pieces, &piece{
		start: start, end: end, vanishes: true,
		trimBefore: strings.HasPrefix(inner, "-"), trimAfter: strings.HasSuffix(inner, "-"),
	})
	return end
}

func (l *lexer) comment(start int) int {
	text, depth := l.src.Text, 0
	for at := start; at+1 < len(text); at++ {
		switch text[at : at+2] {
		case "{#":
			depth++
			at++
		case "#}":
			if depth--; depth == 0 {
				return l.silent(start, at+2)
			}
			at++
		}
	}
	l.fail(start, "comment is not closed by #}")
	return 0
}

var (
	rawStart = regexp.MustCompile(`^\{%-?\s*raw(?:\s+(\w+))?\s*-?%\}`)
	rawEnd   = regexp.MustCompile(`\{%-?\s*end(?:\s+raw(?:\s+(\w+))?)?\s*-?%\}`)
)

// raw scans {% raw marker %}…{% end raw marker %}, where the marker is optional.
func (l *lexer) raw(start int) int {
	text := l.src.Text
	open := rawStart.FindStringSubmatch(text[start:])
	body := l.silent(start, start+len(open[0]))
	for at := body; ; {
		m := rawEnd.FindStringSubmatchIndex(text[at:])
		if m == nil {
			l.fail(start, "raw is not closed by {%% end raw %%}")
		}
		if m[2] < 0 && open[1] == "" || m[2] >= 0 && text[at+m[2]:at+m[3]] == open[1] {
			l.text(body, at+m[0])
			return l.silent(at+m[0], at+m[1])
		}
		at += m[1]
	}
}

// tag scans the Go tokens of one tag, and returns its end.
func (l *lexer) tag(start int, kind token.Token, open, closer string) int {
	text, base := l.src.Text, start+len(open)
	p := &piece{start: start, trimBefore: strings.HasPrefix(text[base:], "-"), vanishes: kind != tokShow}
	if p.trimBefore {
		base++
	}
	l.pieces = append(l.pieces, p)
	l.items = append(l.items, item{kind: kind, offset: start, text: open, piece: p})

	var s scanner.Scanner
	var fault *Error
	file := token.NewFileSet().AddFile("", 1, len(text)-base)
	s.Init(file, l.bytes[base:], func(pos token.Position, message string) {
		if fault == nil {
			fault = Errorf(Pos{l.src, base + pos.Offset}, "%s", message)
		}
	}, 0)
	// For each open bracket, whether a line break inside it ends a statement.
	statements := []bool{kind == tokBlock}
	lineBreak := false
	for {
		pos, tok, lit := s.Scan()
		at := base + file.Offset(pos)
		last := l.items[len(l.items)-1]
		rest, trim := strings.CutPrefix(text[at:], "-")
		switch {
		case fault != nil:
			if strings.Contains(fault.Message, "rune literal") {
				fault.Hint = "text goes in double quotes"
			}
			panic(fault)
		case tok == token.EOF:
			l.fail(start, "%s is not closed by %s", open, closer)
		case tok == token.SEMICOLON && lit == "\n":
			lineBreak = true
			continue
		case strings.HasPrefix(rest, closer) && (len(statements) == 1 || kind != tokShow):
			p.end, p.trimAfter = len(text)-len(rest)+len(closer), trim
			l.items = append(l.items, item{kind: tokClose, offset: at, text: closer})
			return p.end
		case strings.HasPrefix(rest, "%}") || tok == token.RBRACE && len(statements) == 1:
			l.fail(at, "unexpected %s, expected %s", strings.TrimSpace(text[at:min(at+2, len(text))]), closer)
		case tok == token.GTR && last.kind == token.ASSIGN && last.offset == at-1:
			l.items[len(l.items)-1] = item{kind: tokArrow, offset: at - 1, text: "=>"}
			continue
		}
		if lit == "" {
			lit = tok.String()
		}
		if last.kind == token.PERIOD && tok.IsKeyword() {
			tok = token.IDENT // a JSON field, as in x.type
		}
		if token.IsKeyword(last.text) && last.kind == token.IDENT {
			lineBreak = lineBreak || strings.Contains(text[last.offset:at], "\n")
		}
		if lineBreak && statements[len(statements)-1] && tok != token.OR && !l.endsInWordOperator() {
			l.items = append(l.items, item{kind: token.SEMICOLON, offset: last.offset + len(last.text), text: "newline"})
		}
		lineBreak = false
		switch tok {
		case token.LBRACE, token.LBRACK, token.LPAREN:
			group := last.kind == token.VAR || last.kind == token.CONST || last.kind == token.TYPE || last.kind == token.IMPORT
			statements = append(statements, tok == token.LBRACE || group)
		case token.RBRACE, token.RBRACK, token.RPAREN:
			statements = statements[:max(len(statements)-1, 1)]
		default:
		}
		l.items = append(l.items, item{kind: tok, offset: at, text: lit})
	}
}

func (l *lexer) endsInWordOperator() bool {
	n := len(l.items)
	switch l.items[n-1].text {
	case "and", "or", "not", "contains":
		return l.items[n-2].kind != token.PERIOD
	}
	return false
}
