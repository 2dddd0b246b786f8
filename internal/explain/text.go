package explain

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/platen-ingress/platen/internal/style"
	"github.com/platen-ingress/platen/statuspatch"
)

// An Answer can be printed for people, or encoded as JSON.
type Answer interface {
	Format(s style.Style) string
}

// maxListed is how many endpoints are named in text.
const maxListed = 12

type printer struct {
	strings.Builder
	style.Style
}

// row prints a label, and beside it the lines that are not empty.
func (p *printer) row(label string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			fmt.Fprintf(p, "  %s %s\n", p.Dim(fmt.Sprintf("%-10s", label)), line)
			label = ""
		}
	}
}

func (p *printer) events(events []statuspatch.Event) {
	for _, e := range events {
		p.row("event", p.Yellow(e.Reason)+" on "+plain(Object{e.Kind, e.Namespace, e.Name}.String()+": "+e.Message))
	}
}

func (p *printer) position(l *Line) string { return p.Cyan(fmt.Sprintf("%s:%d", l.File, l.Number)) }

func (p *printer) source(s Source) string {
	var where []string
	if s.Library != "" {
		where = append(where, "library "+s.Library)
	}
	if s.File != "" {
		where = append(where, fmt.Sprintf("defined at %s:%d", s.File, s.FileLine))
	}
	text := p.Cyan(plain(s.Position.String()))
	if where != nil {
		text += " " + p.Dim("("+plain(strings.Join(where, ", "))+")")
	}
	return text
}

// plain trims text, and keeps what objects say from steering a terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimSpace(text))
}

func names(objects []Object) (list []string) {
	for _, o := range objects {
		list = append(list, plain(o.String()))
	}
	return list
}

// Format implements [Answer].
func (l *Line) Format(s style.Style) string {
	p := &printer{Style: s}
	fmt.Fprintf(p, "%s  %s\n\n", p.position(l), p.Bold(plain(l.Text)))
	p.row("printed by", p.source(l.Source), plain(l.Source.Text))
	var chain []string
	for _, caller := range l.Chain {
		chain = append(chain, p.source(caller))
	}
	p.row("called by", chain...)
	p.row("objects", names(l.Objects)...)
	return p.String()
}

// Format implements [Answer].
func (e *Effects) Format(s style.Style) string {
	p := &printer{Style: s}
	count := map[int]string{0: "no line", 1: "1 line"}[len(e.Lines)]
	fmt.Fprintf(p, "%s led to %s.\n", p.Bold(plain(e.Object.String())), cmp.Or(count, fmt.Sprint(len(e.Lines), " lines")))
	if len(e.Lines) == 0 {
		fmt.Fprintf(p, "It is in resources.%s, but the templates printed nothing for it.\n", strings.Join(e.Stores, " and resources."))
	}
	file, template := "", ""
	for _, l := range e.Lines {
		if l.File != file {
			file, template = l.File, ""
			fmt.Fprintf(p, "\n%s\n", p.Bold(file))
		}
		fmt.Fprintf(p, "%s  %s", p.Cyan(fmt.Sprintf("%6d", l.Number)), plain(l.Text))
		if l.Source.Template != template {
			template = l.Source.Template
			p.WriteString(p.Dim(fmt.Sprintf("  <- %s:%d", plain(template), l.Source.Line)))
		}
		p.WriteString("\n")
	}
	if len(e.Events) > 0 {
		p.WriteString("\n")
		p.events(e.Events)
	}
	return p.String()
}

// Format implements [Answer].
func (j *Journey) Format(s style.Style) string {
	p := &printer{Style: s}
	paint := p.Yellow
	if j.Served {
		paint = p.Green
	}
	fmt.Fprintf(p, "%s\n%s\n\n", p.Bold(plain(j.Method+" "+j.URL)), paint(plain(j.Outcome)))
	p.row("route", plain(j.Route))
	p.row("backend", plain(j.Backend))
	endpoints := strings.Join(j.Endpoints[:min(len(j.Endpoints), maxListed)], ", ")
	if more := len(j.Endpoints) - maxListed; more > 0 {
		endpoints += fmt.Sprintf(" and %d more", more)
	}
	p.row("endpoints", plain(endpoints))
	p.events(j.Events)
	if !strings.HasSuffix(p.String(), "\n\n") {
		p.WriteString("\n")
	}
	for _, step := range j.Steps {
		from := fmt.Sprintf("from %s:%d", plain(step.Source.Template), step.Source.Line)
		if len(step.Objects) > 0 {
			from += " and " + strings.Join(names(step.Objects), ", ")
		}
		p.row(step.Role, p.position(step.Line)+"  "+plain(step.Text), p.Dim(from))
	}
	return p.String()
}
