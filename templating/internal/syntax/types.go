package syntax

import "go/token"

func startsType(t item) bool {
	switch t.kind {
	case token.IDENT, token.LBRACK, token.MAP, token.STRUCT, token.INTERFACE, token.FUNC, token.MUL, token.LPAREN, token.CHAN:
		return true
	default:
		return false
	}
}

func (p *parser) typeExpr() Expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	p.deeper()
	pos, first := p.pos(), p.item
	if !startsType(first) {
		p.unexpected("a type")
	}
	p.next()
	switch first.kind {
	case token.MUL:
		return &Unary{pos, token.MUL, p.typeExpr()}
	case token.LPAREN:
		t := p.typeExpr()
		p.expect(token.RPAREN)
		return t
	case token.LBRACK:
		t := &ArrayType{Pos: pos, Counted: p.accept(token.ELLIPSIS)}
		if !t.Counted && p.kind != token.RBRACK {
			t.Len = p.expr()
		}
		p.expect(token.RBRACK)
		t.Elem = p.typeExpr()
		return t
	case token.MAP:
		p.expect(token.LBRACK)
		key := p.typeExpr()
		p.expect(token.RBRACK)
		return &MapType{pos, key, p.typeExpr()}
	case token.STRUCT:
		return p.structType(pos)
	case token.INTERFACE:
		if p.expect(token.LBRACE); !p.accept(token.RBRACE) {
			p.fail("interfaces with methods are not supported in templates")
		}
		return &InterfaceType{pos}
	case token.FUNC:
		return p.signature(false)
	case token.CHAN:
		panic(Errorf(pos, "channels are not supported in templates"))
	default:
	}
	if first.text == "macro" && p.kind == token.LPAREN {
		return p.signature(true)
	}
	var t Expr = &Ident{pos, first.text}
	for ; ; p.deeper() {
		if p.accept(token.PERIOD) {
			name := p.ident()
			t = &Selector{name.Pos, t, name.Name}
		} else if p.kind == token.LBRACK && p.peek(1).kind == token.STRING {
			t = p.index(t) // resources["my-kind"].T
		} else {
			return t
		}
	}
}

func (p *parser) structType(pos Pos) Expr {
	t := &StructType{Pos: pos}
	p.expect(token.LBRACE)
	for !p.accept(token.RBRACE) {
		names := p.identList()
		if p.kind == token.SEMICOLON || p.kind == token.RBRACE {
			p.fail("a struct cannot embed a type; give the field a name")
		}
		typ, tag := p.typeExpr(), ""
		if p.kind == token.STRING {
			tag = p.stringLiteral()
		}
		for _, name := range names {
			t.Fields = append(t.Fields, Field{name, typ, tag})
		}
		if p.kind != token.RBRACE {
			p.expect(token.SEMICOLON)
		}
	}
	return t
}

// signature parses parameters and results. A macro may have no parentheses.
func (p *parser) signature(macro bool) *FuncType {
	t := &FuncType{Pos: p.pos(), Macro: macro}
	if !macro || p.kind == token.LPAREN {
		t.Params, t.Variadic = p.parameters()
	}
	if p.kind == token.LPAREN {
		t.Results, _ = p.parameters()
	} else if startsType(p.item) {
		t.Results = []Field{{Type: p.typeExpr()}}
	}
	return t
}

func (p *parser) parameters() (fields []Field, variadic bool) {
	p.expect(token.LPAREN)
	named := false
	for !p.accept(token.RPAREN) {
		if variadic {
			p.fail("only the last parameter can have ...")
		}
		var f Field
		if after := p.peek(1); p.kind == token.IDENT && (startsType(after) || after.kind == token.ELLIPSIS) {
			f.Name, named = p.ident(), true
		}
		variadic = p.accept(token.ELLIPSIS)
		f.Type = p.typeExpr()
		fields = append(fields, f)
		if p.kind != token.RPAREN && !p.accept(token.COMMA) {
			p.unexpected("a comma or )")
		}
	}
	// In (a, b int), what looked like the type a is a name.
	for i := len(fields) - 1; named && i >= 0; i-- {
		if f := &fields[i]; f.Name == nil {
			name, ok := f.Type.(*Ident)
			if !ok || i == len(fields)-1 {
				panic(Errorf(f.Type.Position(), "parameter has no type"))
			}
			f.Name, f.Type = name, fields[i+1].Type
		}
	}
	return fields, variadic
}
