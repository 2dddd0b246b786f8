package syntax

import (
	"fmt"
	"go/token"
	"strings"
)

// Parse parses a template. It stops at the first fault.
func Parse(src *Source) (body []Stmt, fault *Error) {
	defer func() {
		switch e := recover().(type) {
		case nil:
		case *Error:
			body, fault = nil, e
		default:
			panic(e)
		}
	}()
	l := lexer{src: src}
	if len(src.Text) > MaxSource {
		l.fail(0, "template is larger than %d bytes", MaxSource)
	}
	l.scan()
	p := parser{src: src, items: l.items, item: l.items[0]}
	body = p.templateBody()
	if p.kind != token.EOF {
		p.next()
		p.fail("unexpected %s: no block is open", p.text)
	}
	cutSpace(src.Text, l.pieces)
	return body, nil
}

type parser struct {
	item
	src   *Source
	items []item
	at    int
	depth int
	// inHeader is set between "if", "for" or "switch" and the brace that opens
	// its body, where T{ starts that body and no composite literal.
	inHeader bool
	// noPipe is set after "default", so that a pipe takes the whole expression.
	noPipe  bool
	extends bool
}

func (p *parser) pos() Pos { return Pos{p.src, p.offset} }

func (p *parser) peek(n int) item { return p.items[min(p.at+n, len(p.items)-1)] }

func (p *parser) next() {
	p.item = p.peek(1)
	p.at++
}

func (p *parser) fail(format string, args ...any) { panic(Errorf(p.pos(), format, args...)) }

func (p *parser) unexpected(want string) {
	got := p.text
	switch p.kind {
	case token.EOF:
		got = "end of template"
	case tokText:
		got = "text"
	default:
	}
	e := Errorf(p.pos(), "unexpected %s, expected %s", got, want)
	e.Hint = foreignTokens[got]
	if p.kind == token.PERIOD && want == anExpression {
		e.Hint = "this is not Go's text/template: start from a variable, such as resources or extraContext"
	}
	panic(e)
}

const anExpression = "an expression"

// foreignTokens are operators of other template languages.
var foreignTokens = map[string]string{
	"in":      "to test for an element, write xs contains x",
	"is":      "to test for an absent value, write x == nil",
	"~":       "text is joined with +",
	"default": "for a value that may be nil, write x | fallback(d)",
	"range":   "a loop is {% for x in xs %}…{% end %}",
}

func (p *parser) accept(kind token.Token) bool {
	if p.kind != kind {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(kind token.Token) {
	if !p.accept(kind) {
		p.unexpected(kind.String())
	}
}

// is reports whether the current token is the given word. The language's own
// words are not reserved, so they remain usable as names.
func (p *parser) is(word string) bool { return p.kind == token.IDENT && p.text == word }

func (p *parser) acceptWord(word string) bool { return p.is(word) && p.accept(token.IDENT) }

func (p *parser) ident() *Ident {
	if p.kind != token.IDENT {
		p.unexpected("a name")
	}
	id := &Ident{p.pos(), p.text}
	p.next()
	return id
}

// deeper counts one more level of nesting. The caller restores p.depth.
func (p *parser) deeper() {
	if p.depth++; p.depth > MaxNesting {
		p.fail("nested more than %d levels deep", MaxNesting)
	}
}

func (p *parser) closeTag() {
	p.accept(token.SEMICOLON)
	if !p.accept(tokClose) {
		p.unexpected("the end of the tag")
	}
}

// templateBody parses text and tags, up to a tag that ends or divides a block.
func (p *parser) templateBody() (body []Stmt) {
	p.deeper()
	defer func() { p.depth-- }()
	for p.kind != token.EOF && !p.atDivider() {
		open, pos := p.item, p.pos()
		p.next()
		switch open.kind {
		case tokText:
			body = append(body, open.piece.node)
		case tokShow:
			p.accept(token.GO)
			x := p.expr()
			_, open.piece.vanishes = x.(*Render)
			p.closeTag()
			body = append(body, &Show{pos, []Expr{x}})
		case tokBlock:
			body = append(body, p.stmtList()...)
			p.closeTag()
		default:
			open.piece.vanishes = p.kind != token.VAR && p.kind != token.CONST && p.kind != token.TYPE
			body = append(body, p.stmt(true)...)
		}
	}
	return body
}

func (p *parser) atDivider() bool {
	if p.kind != tokStmt {
		return false
	}
	switch first, second := p.peek(1), p.peek(2); first.kind {
	case token.ELSE, token.CASE, token.DEFAULT:
		return true
	case token.IDENT:
		return first.text == "end" && (second.kind == tokClose || second.kind == token.IDENT || second.kind.IsKeyword())
	default:
		return false
	}
}

// block parses the body of a statement in either style, less its {% end %}.
func (p *parser) block(tag bool) []Stmt {
	p.inHeader = false
	if tag {
		p.closeTag()
		return p.templateBody()
	}
	p.expect(token.LBRACE)
	body := p.stmtList()
	p.expect(token.RBRACE)
	return body
}

// acceptElse consumes an else, with the {% before it in tag style.
func (p *parser) acceptElse(tag bool) bool {
	if tag && p.kind == tokStmt && p.peek(1).kind == token.ELSE {
		p.next()
	}
	return p.accept(token.ELSE)
}

// end consumes the {% end %} of the tag-style block that opened at pos.
func (p *parser) end(tag bool, keyword string, pos Pos) {
	if !tag {
		return
	}
	if !p.accept(tokStmt) {
		panic(Errorf(pos, "%s is not closed by {%% end %%}", keyword))
	}
	line := func() int { line, _, _ := pos.Locate(); return line }
	if !p.acceptWord("end") {
		p.unexpected(fmt.Sprintf("the end of the %s on line %d", keyword, line()))
	}
	if p.kind != tokClose {
		if p.text != keyword {
			p.fail("end %s closes the %s on line %d", p.text, keyword, line())
		}
		p.next()
	}
	p.closeTag()
}

// foreignTags are spellings from other template languages.
var foreignTags = map[string]string{
	"endif": "{% end %}", "endfor": "{% end %}", "endmacro": "{% end %}", "endraw": "{% end raw %}",
	"elif": "{% else if … %}", "elseif": "{% else if … %}", "set": "{% var x = … %}", "include": `{{ render "name" }}`,
}

func (p *parser) rejectForeignTag() {
	instead, ok := foreignTags[p.text]
	after := p.peek(1).kind
	if ok && (after == token.IDENT || after == token.STRING || after == tokClose && strings.HasPrefix(p.text, "end")) {
		panic(Errorf(p.pos(), "%s is not a statement of this language", p.text).WithHint("write %s", instead))
	}
}
