package syntax

import "go/token"

func startsOperand(t item) bool {
	switch t.kind {
	case token.INT, token.FLOAT, token.IMAG, token.CHAR, token.STRING, token.NOT, token.SUB, token.ADD, token.XOR, token.AND:
		return true
	default:
		return startsType(t)
	}
}

func (p *parser) exprList() []Expr {
	list := []Expr{p.expr()}
	for p.accept(token.COMMA) {
		list = append(list, p.expr())
	}
	return list
}

func (p *parser) expr() Expr {
	if p.kind == token.IDENT && p.peek(1).kind == tokArrow {
		p.deeper()
		defer func() { p.depth-- }()
		param := p.ident()
		p.next()
		return &Lambda{param.Pos, param, p.expr()}
	}
	return p.binary(1)
}

// bracketed runs parse with the restrictions of the surrounding text lifted.
func (p *parser) bracketed(parse func()) {
	inHeader, noPipe := p.inHeader, p.noPipe
	p.inHeader, p.noPipe = false, false
	parse()
	p.inHeader, p.noPipe = inHeader, noPipe
}

func (p *parser) binaryOperator() (op token.Token, precedence int) {
	switch {
	case p.is("or"):
		return Or, token.LOR.Precedence()
	case p.is("and"):
		return And, token.LAND.Precedence()
	case p.is("contains"):
		return Contains, token.EQL.Precedence()
	case p.is("not") && p.peek(1).text == "contains":
		return NotContains, token.EQL.Precedence()
	case p.kind == token.OR && p.noPipe:
		return p.kind, token.LowestPrec
	}
	return p.kind, p.kind.Precedence()
}

func (p *parser) binary(lowest int) Expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	x := p.unary()
	for {
		op, precedence := p.binaryOperator()
		if precedence < lowest {
			return x
		}
		p.deeper()
		pos := p.pos()
		if p.next(); op == NotContains {
			p.next()
		}
		if op == token.OR {
			x = p.pipe(pos, x)
		} else {
			x = &Binary{pos, op, x, p.binary(precedence + 1)}
		}
	}
}

// pipe parses what follows "x |". With no call there it is a bitwise or, which
// the checker refuses unless both sides are integers.
func (p *parser) pipe(pos Pos, x Expr) Expr {
	y := p.unary()
	// The call may be followed by selectors or indexes: x | split(",")[0].
	for inner := y; ; {
		switch e := inner.(type) {
		case *Call:
			if s, ok := e.Func.(*Selector); ok && hasCall(s.X) {
				inner = s.X
				continue
			}
			if e.Piped { // in parentheses
				return &Binary{pos, token.OR, x, y}
			}
			e.Args, e.Piped = append([]Expr{x}, e.Args...), true
			return p.products(y)
		case *Selector:
			inner = e.X
		case *Index:
			inner = e.X
		case *Slice:
			inner = e.X
		case *Assert:
			inner = e.X
		default:
			return &Binary{pos, token.OR, x, p.products(y)}
		}
	}
}

func hasCall(x Expr) bool {
	for {
		switch e := x.(type) {
		case *Selector:
			x = e.X
		case *Index:
			x = e.X
		default:
			_, ok := x.(*Call)
			return ok
		}
	}
}

// products continues x with the operators that bind tighter than |.
func (p *parser) products(x Expr) Expr {
	for p.kind.Precedence() > token.OR.Precedence() {
		p.deeper()
		pos, op := p.pos(), p.kind
		p.next()
		x = &Binary{pos, op, x, p.unary()}
	}
	return x
}

func (p *parser) unary() Expr {
	p.deeper()
	defer func() { p.depth-- }()
	pos, op := p.pos(), p.kind
	switch {
	case p.is("not") && startsOperand(p.peek(1)):
		op = Not
	case op == token.ARROW:
		p.fail("channels are not supported in templates")
	case op != token.NOT && op != token.SUB && op != token.ADD && op != token.XOR && op != token.MUL && op != token.AND:
		return p.primary()
	}
	p.next()
	return &Unary{pos, op, p.unary()}
}

func (p *parser) primary() Expr {
	if k := p.peek(1).kind; (p.is("render") || p.is("render_glob")) && (k == token.STRING || k == token.IDENT || k == token.LPAREN) {
		return p.render()
	}
	x := p.suffixes(p.operand())
	if pos := p.pos(); p.atDefault() {
		return &Default{pos, x, p.defaultValue()}
	}
	return x
}

func (p *parser) atDefault() bool { return p.kind == token.DEFAULT && p.peek(1).kind != token.COLON }

func (p *parser) defaultValue() Expr {
	defer func(noPipe bool) { p.noPipe = noPipe }(p.noPipe)
	p.next()
	p.noPipe = true
	return p.expr()
}

func (p *parser) render() Expr {
	r := &Render{Pos: p.pos(), Glob: p.text == "render_glob"}
	p.next()
	r.Name = p.suffixes(p.operand())
	r.Inherit = p.acceptWord("inherit_context")
	if p.atDefault() {
		r.Default = p.defaultValue()
	}
	r.Inherit = r.Inherit || p.acceptWord("inherit_context")
	return r
}

func (p *parser) operand() (x Expr) {
	pos := p.pos()
	switch p.kind {
	case token.IDENT:
		return p.ident()
	case token.INT, token.FLOAT, token.CHAR, token.STRING:
		x = &Literal{pos, p.kind, p.text}
		p.next()
	case token.IMAG:
		p.fail("complex numbers are not supported in templates")
	case token.LPAREN:
		p.next()
		p.bracketed(func() { x = p.expr() })
		p.expect(token.RPAREN)
	case token.FUNC:
		p.next()
		t := p.signature(false)
		if x = t; p.kind == token.LBRACE {
			p.bracketed(func() { x = &FuncLit{pos, t, p.block(false)} })
		}
	default:
		if p.kind == token.MAP && p.peek(1).kind != token.LBRACK {
			p.next()
			return &Ident{pos, "map"}
		}
		if !startsType(p.item) {
			p.unexpected(anExpression)
		}
		x = p.typeExpr()
	}
	return x
}

func (p *parser) suffixes(x Expr) Expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	for ; ; p.deeper() {
		switch p.kind {
		case token.PERIOD:
			p.next()
			x = p.selector(x)
		case token.LBRACK:
			p.bracketed(func() { x = p.index(x) })
		case token.LPAREN:
			p.bracketed(func() { x = p.call(x) })
		case token.LBRACE:
			if !p.startsComposite(x) {
				return x
			}
			p.bracketed(func() { x = p.composite(x) })
		default:
			return x
		}
	}
}

func (p *parser) startsComposite(x Expr) bool {
	switch x.(type) {
	case *Ident, *Selector:
		return !p.inHeader
	case *ArrayType, *MapType, *StructType:
		return true
	}
	return false
}

func (p *parser) selector(x Expr) Expr {
	if pos := p.pos(); p.accept(token.LPAREN) {
		a := &Assert{Pos: pos, X: x}
		if !p.accept(token.TYPE) {
			a.Type = p.typeExpr()
		}
		p.expect(token.RPAREN)
		return a
	}
	name := p.ident()
	return &Selector{name.Pos, x, name.Name}
}

func (p *parser) index(x Expr) Expr {
	pos := p.pos()
	p.next()
	var parts [3]Expr
	colons := 0
	for {
		if p.kind != token.COLON && (colons == 0 || p.kind != token.RBRACK) {
			parts[colons] = p.expr()
		}
		if colons == 2 || !p.accept(token.COLON) {
			break
		}
		colons++
	}
	if p.expect(token.RBRACK); colons == 0 {
		return &Index{pos, x, parts[0]}
	}
	return &Slice{pos, x, parts[0], parts[1], parts[2]}
}

func (p *parser) call(f Expr) Expr {
	c := &Call{Pos: f.Position(), Func: f}
	p.next()
	for !p.accept(token.RPAREN) {
		if c.Spread {
			p.unexpected(") after ...")
		}
		c.Args = append(c.Args, p.expr())
		c.Spread = p.accept(token.ELLIPSIS)
		if p.kind != token.RPAREN && !p.accept(token.COMMA) {
			p.unexpected("a comma or )")
		}
	}
	return c
}

func (p *parser) composite(t Expr) Expr {
	p.deeper()
	defer func() { p.depth-- }()
	c := &Composite{Pos: p.pos(), Type: t}
	p.next()
	value := func() Expr {
		if p.kind == token.LBRACE {
			return p.composite(nil)
		}
		return p.expr()
	}
	for !p.accept(token.RBRACE) {
		e := Element{Value: value()}
		if p.accept(token.COLON) {
			e.Key, e.Value = e.Value, value()
		}
		c.Elements = append(c.Elements, e)
		if p.kind == token.SEMICOLON && p.peek(1).kind == token.RBRACE {
			p.next()
		}
		if p.kind != token.RBRACE && !p.accept(token.COMMA) {
			p.unexpected("a comma or }")
		}
	}
	return c
}
