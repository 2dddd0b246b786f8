package syntax

import (
	"go/token"
	"strconv"
)

// stmtList parses Go-style statements.
func (p *parser) stmtList() (body []Stmt) {
	p.deeper()
	defer func() { p.depth-- }()
	atEnd := func() bool {
		return p.kind == token.RBRACE || p.kind == tokClose || p.kind == token.CASE || p.kind == token.DEFAULT
	}
	for !atEnd() {
		if p.accept(token.SEMICOLON) {
			continue
		}
		body = append(body, p.stmt(false)...)
		if !atEnd() && !p.accept(token.SEMICOLON) {
			p.unexpected("the end of the statement")
		}
	}
	return body
}

// stmt parses a statement, which may declare several things. In tag style it
// also consumes the end of the tag and, for a block, all up to its {% end %}.
func (p *parser) stmt(tag bool) []Stmt {
	label := ""
	if p.kind == token.IDENT && p.peek(1).kind == token.COLON {
		label = p.text
		p.next()
		p.next()
		if p.kind != token.FOR && p.kind != token.SWITCH {
			p.unexpected("for or switch after a label")
		}
	}
	pos := p.pos()
	switch {
	case p.kind == token.IF:
		s := p.ifStmt(tag)
		p.end(tag, "if", pos)
		return []Stmt{s}
	case p.kind == token.FOR:
		return []Stmt{p.forStmt(tag, label)}
	case p.kind == token.SWITCH:
		return []Stmt{p.switchStmt(tag, label)}
	case p.kind == token.LBRACE && !tag:
		return []Stmt{&Block{pos, p.block(false)}}
	case p.is("macro") && p.peek(1).kind == token.IDENT && tag:
		p.next()
		name := p.ident()
		return []Stmt{&Macro{pos, name, p.macroBody("macro", pos)}}
	case tag && p.extends && p.depth == 1 && token.IsExported(p.text) && p.peek(1).kind == tokClose:
		// After extends, {% Name %} starts a macro that runs to the end.
		name := p.ident()
		return []Stmt{&Macro{pos, name, &FuncLit{pos, &FuncType{Pos: pos, Macro: true}, p.block(true)}}}
	}
	if !tag {
		return p.plainStmt()
	}
	p.rejectForeignTag()
	list := p.plainStmt()
	if p.kind == token.SEMICOLON && p.peek(1).text == "using" && len(list) == 1 {
		p.next()
		p.next()
		asMacro := p.acceptWord("macro")
		return []Stmt{&Using{pos, list[0], p.macroBody("using", pos), asMacro}}
	}
	p.closeTag()
	return list
}

func (p *parser) macroBody(keyword string, pos Pos) *FuncLit {
	f := &FuncLit{Pos: pos, Type: p.signature(true)}
	f.Body = p.block(true)
	p.end(true, keyword, pos)
	return f
}

// plainStmt parses a statement that has no body.
func (p *parser) plainStmt() []Stmt {
	pos := p.pos()
	switch op := p.kind; op {
	case token.VAR, token.CONST, token.TYPE, token.IMPORT:
		return p.declarations()
	case token.BREAK, token.CONTINUE, token.FALLTHROUGH:
		p.next()
		s := &Branch{Pos: pos, Op: op}
		if p.kind == token.IDENT {
			s.Label = p.ident().Name
		}
		return []Stmt{s}
	case token.RETURN:
		p.next()
		s := &Return{Pos: pos}
		if p.kind != token.SEMICOLON && p.kind != token.RBRACE && p.kind != tokClose {
			s.Values = p.exprList()
		}
		return []Stmt{s}
	case token.GO:
		panic(Errorf(pos, "the go statement is not supported").WithHint("to print a macro's result, write {{ go M() }} or {{ M() }}"))
	case token.SELECT, token.DEFER, token.GOTO:
		p.fail("%s is not supported in templates", op)
	default:
	}
	switch {
	case p.is("show") && (startsOperand(p.peek(1)) || p.peek(1).kind == token.GO):
		p.next()
		p.accept(token.GO)
		return []Stmt{&Show{pos, p.exprList()}}
	case p.is("extends") && p.peek(1).kind == token.STRING:
		p.next()
		p.extends = true
		return []Stmt{&Extends{pos, p.stringLiteral()}}
	}
	return []Stmt{p.simpleStmt(false)}
}

func (p *parser) stringLiteral() string {
	if p.kind != token.STRING {
		p.unexpected("a name in quotes")
	}
	s, _ := strconv.Unquote(p.text) // the scanner has checked it
	p.next()
	return s
}

func (p *parser) declarations() (list []Stmt) {
	keyword := p.kind
	p.next()
	if !p.accept(token.LPAREN) {
		return []Stmt{p.declaration(keyword)}
	}
	for !p.accept(token.RPAREN) {
		s := p.declaration(keyword)
		if v, ok := s.(*Var); ok && v.Const && len(list) > 0 {
			if v.Iota = len(list); v.Values == nil {
				previous := list[len(list)-1].(*Var)
				v.Type, v.Values = previous.Type, previous.Values
			}
		}
		list = append(list, s)
		if p.kind != token.RPAREN {
			p.expect(token.SEMICOLON)
		}
	}
	return list
}

func (p *parser) declaration(keyword token.Token) Stmt {
	pos := p.pos()
	switch keyword {
	case token.TYPE:
		name := p.ident()
		p.accept(token.ASSIGN)
		return &TypeDecl{pos, name, p.typeExpr()}
	case token.IMPORT:
		s := &Import{Pos: pos}
		if !p.accept(token.PERIOD) && p.kind == token.IDENT {
			s.As = p.ident()
		}
		if s.Path = p.stringLiteral(); s.As == nil && p.accept(token.FOR) {
			s.For = p.identList()
		}
		return s
	default:
		s := &Var{Pos: pos, Names: p.identList(), Const: keyword == token.CONST}
		if startsType(p.item) {
			s.Type = p.typeExpr()
		}
		if p.accept(token.ASSIGN) {
			s.Values = p.exprList()
		} else if s.Type == nil && !s.Const {
			p.unexpected("a type or =")
		}
		return s
	}
}

func (p *parser) identList() []*Ident {
	list := []*Ident{p.ident()}
	for p.accept(token.COMMA) {
		list = append(list, p.ident())
	}
	return list
}

// simpleStmt parses an assignment or a call and, if inFor, a range clause.
func (p *parser) simpleStmt(inFor bool) Stmt {
	pos := p.pos()
	left := p.exprList()
	switch op := p.kind; {
	case op == token.ASSIGN || op == token.DEFINE:
		p.next()
		if !inFor || p.kind != token.RANGE {
			return &Assign{pos, op, left, p.exprList()}
		}
		if len(left) > 2 {
			p.fail("range gives at most two values")
		}
		p.next()
		left = append(left, nil)
		return &Range{Pos: pos, Key: left[0], Value: left[1], X: p.expr(), Define: op == token.DEFINE}
	case inFor && p.is("in"):
		if len(left) > 1 {
			panic(Errorf(p.pos(), "for … in gives one value").WithHint("write for k, v := range x"))
		}
		p.next()
		return &Range{Pos: pos, Key: left[0], X: p.expr(), Define: true, In: true}
	case len(left) > 1:
		p.unexpected("= or :=")
	case op >= token.ADD_ASSIGN && op <= token.AND_NOT_ASSIGN:
		p.next()
		return &Assign{pos, op - token.ADD_ASSIGN + token.ADD, left, []Expr{p.expr()}}
	case op == token.INC || op == token.DEC:
		p.next()
		return &Assign{pos, op - token.INC + token.ADD, left, []Expr{&Literal{pos, token.INT, "1"}}}
	case op == token.ARROW:
		p.fail("channels are not supported in templates")
	}
	return &ExprStmt{pos, left[0]}
}

func (p *parser) atBody() bool { return p.kind == token.LBRACE || p.kind == tokClose }

// header parses "init; last" or "last". Either may be absent.
func (p *parser) header(tag bool) (init, last Stmt) {
	p.next()
	p.inHeader = !tag
	if !p.atBody() && p.kind != token.SEMICOLON {
		last = p.simpleStmt(false)
	}
	if p.accept(token.SEMICOLON) {
		if init, last = last, nil; !p.atBody() {
			last = p.simpleStmt(false)
		}
	}
	return init, last
}

func (p *parser) condition(s Stmt) Expr {
	switch s := s.(type) {
	case nil:
		return nil
	case *ExprStmt:
		return s.X
	}
	panic(Errorf(s.Position(), "an assignment is no condition").WithHint("compare with =="))
}

func (p *parser) ifStmt(tag bool) *If {
	p.deeper()
	defer func() { p.depth-- }()
	s := &If{Pos: p.pos()}
	init, last := p.header(tag)
	if s.Init, s.Cond = init, p.condition(last); s.Cond == nil {
		p.unexpected("a condition")
	}
	s.Then = p.block(tag)
	if p.acceptElse(tag) {
		if p.kind == token.IF {
			s.Else = []Stmt{p.ifStmt(tag)}
		} else {
			s.Else = p.block(tag)
		}
	}
	return s
}

func (p *parser) forStmt(tag bool, label string) Stmt {
	s := &For{Pos: p.pos(), Label: label}
	p.next()
	p.inHeader = !tag
	var first Stmt
	if p.accept(token.RANGE) {
		first = &Range{X: p.expr()}
	} else if !p.atBody() && p.kind != token.SEMICOLON {
		first = p.simpleStmt(true)
	}
	if r, ok := first.(*Range); ok {
		r.Pos, r.Label, r.Body = s.Pos, label, p.block(tag)
		if p.acceptElse(tag) {
			r.Else = p.block(tag)
		}
		p.end(tag, "for", s.Pos)
		return r
	}
	if p.accept(token.SEMICOLON) {
		if s.Init = first; p.kind != token.SEMICOLON {
			s.Cond = p.expr()
		}
		if p.expect(token.SEMICOLON); !p.atBody() {
			s.Post = p.simpleStmt(false)
		}
	} else {
		s.Cond = p.condition(first)
	}
	s.Body = p.block(tag)
	p.end(tag, "for", s.Pos)
	return s
}

func (p *parser) switchStmt(tag bool, label string) *Switch {
	s := &Switch{Pos: p.pos(), Label: label}
	init, last := p.header(tag)
	p.inHeader = false
	if a, ok := last.(*Assign); ok && a.Op == token.DEFINE && len(a.Left) == 1 && len(a.Right) == 1 {
		if s.Bind, ok = a.Left[0].(*Ident); ok {
			last = &ExprStmt{a.Pos, a.Right[0]}
		}
	}
	s.Init, s.Tag = init, p.condition(last)
	if a, ok := s.Tag.(*Assert); ok && a.Type == nil {
		s.OnType, s.Tag = true, a.X
	} else if s.Bind != nil {
		p.unexpected(".(type)")
	}
	if tag {
		for _, before := range p.block(true) {
			if t, ok := before.(*Text); !ok || !onlySpace(t) {
				panic(Errorf(before.Position(), "expected {%% case %%} after {%% switch %%}"))
			}
		}
	} else {
		p.expect(token.LBRACE)
	}
	for c := p.caseClause(tag); c != nil; c = p.caseClause(tag) {
		s.Cases = append(s.Cases, c)
	}
	if !tag {
		p.expect(token.RBRACE)
	}
	p.end(tag, "switch", s.Pos)
	return s
}

func (p *parser) caseClause(tag bool) *Case {
	if k := p.peek(1).kind; tag && p.kind == tokStmt && (k == token.CASE || k == token.DEFAULT) {
		p.next()
	}
	c := &Case{Pos: p.pos()}
	if p.accept(token.CASE) {
		c.Values = p.exprList()
	} else if !p.accept(token.DEFAULT) {
		return nil
	}
	if tag {
		p.accept(token.COLON)
		c.Body = p.block(true)
	} else {
		p.expect(token.COLON)
		c.Body = p.stmtList()
	}
	return c
}
