package gotemplate

import "text/template/parse"

// The functions that instrumenter adds to a parsed template. They are unknown
// to the parser, so no template can call them itself.
const (
	guardPrefix = "_"
	guardStep   = guardPrefix + "step"
	guardEnter  = guardPrefix + "enter"
	guardLeave  = guardPrefix + "leave"
	guardPrint  = guardPrefix + "print"
	guardResult = guardPrefix + "result"
)

// maxNesting bounds blocks and parentheses in the source, and calls of templates.
const maxNesting = 100

// An instrumenter makes a template report to its meter wherever it could loop,
// recurse or grow without calling a function, since text/template has no hooks.
type instrumenter struct {
	onFunc func(name string)
	depth  int
	deep   bool
}

func (in *instrumenter) tree(tree *parse.Tree) error {
	if tree != nil {
		in.node(tree.Root)
	}
	if in.deep {
		return limitf("the template is nested more than %d levels deep", maxNesting)
	}
	return nil
}

func (in *instrumenter) node(node parse.Node) {
	switch n := node.(type) {
	case *parse.ListNode:
		in.list(n)
	case *parse.ActionNode:
		in.node(n.Pipe)
		if len(n.Pipe.Decl) == 0 {
			n.Pipe.Cmds = append(n.Pipe.Cmds, command(guardPrint, n.Pos))
		}
	case *parse.IfNode:
		in.branch(&n.BranchNode)
	case *parse.WithNode:
		in.branch(&n.BranchNode)
	case *parse.RangeNode:
		in.branch(&n.BranchNode)
		n.List.Nodes = append([]parse.Node{action(guardStep, n.Pos)}, n.List.Nodes...)
	case *parse.TemplateNode:
		in.node(n.Pipe)
	case *parse.PipeNode:
		in.pipe(n)
	case *parse.ChainNode:
		in.node(n.Node)
	case *parse.IdentifierNode:
		in.onFunc(n.Ident)
	}
}

// nested runs visit one level down, unless that is too deep.
func (in *instrumenter) nested(visit func()) {
	if in.depth > maxNesting {
		in.deep = true
		return
	}
	in.depth++
	visit()
	in.depth--
}

func (in *instrumenter) branch(b *parse.BranchNode) {
	in.node(b.Pipe)
	in.node(b.List)
	in.node(b.ElseList)
}

func (in *instrumenter) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	in.nested(func() {
		nodes := make([]parse.Node, 0, len(list.Nodes))
		for _, n := range list.Nodes {
			in.node(n)
			if n.Type() == parse.NodeTemplate {
				nodes = append(nodes, action(guardEnter, n.Position()), n, action(guardLeave, n.Position()))
			} else {
				nodes = append(nodes, n)
			}
		}
		list.Nodes = nodes
	})
}

func (in *instrumenter) pipe(pipe *parse.PipeNode) {
	if pipe == nil {
		return
	}
	in.nested(func() {
		commands := make([]*parse.CommandNode, 0, len(pipe.Cmds))
		for i, cmd := range pipe.Cmds {
			for _, arg := range cmd.Args {
				in.node(arg)
			}
			commands = append(commands, cmd)
			// A method that takes arguments, such as a time's Format, can return more than it got.
			if cmd.Args[0].Type() != parse.NodeIdentifier && (i > 0 || len(cmd.Args) > 1) {
				commands = append(commands, command(guardResult, cmd.Pos))
			}
		}
		pipe.Cmds = commands
	})
}

func command(name string, pos parse.Pos) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pos, Args: []parse.Node{parse.NewIdentifier(name).SetPos(pos)}}
}

func action(name string, pos parse.Pos) *parse.ActionNode {
	pipe := &parse.PipeNode{NodeType: parse.NodePipe, Pos: pos, Cmds: []*parse.CommandNode{command(name, pos)}}
	return &parse.ActionNode{NodeType: parse.NodeAction, Pos: pos, Pipe: pipe}
}
