package events

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A Request is a question Q on its way to the responders that answer it with an A.
type Request[Q Event, A any] struct {
	Question Q
	ctx      context.Context // ends when the asker stops waiting
	answers  chan<- answer[A]
}

// EventName implements [Event].
func (r Request[Q, A]) EventName() string { return r.Question.EventName() }

type answer[A any] struct {
	responder string
	value     A
}

// Ask puts a question to every responder and gathers the answers of those
// named, by name. If ctx ends first, it returns the answers so far and an error
// that says who was missing.
func Ask[Q Event, A any](ctx context.Context, b *Bus, question Q, responders ...string) (map[string]A, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies := make(chan answer[A])
	b.Publish(Request[Q, A]{Question: question, ctx: ctx, answers: replies})

	answers := make(map[string]A, len(responders))
	missing := slices.Clone(responders)
	for len(missing) > 0 {
		select {
		case a := <-replies:
			if i := slices.Index(missing, a.responder); i >= 0 {
				missing = slices.Delete(missing, i, i+1)
				answers[a.responder] = a.value
			}
		case <-ctx.Done():
			return answers, fmt.Errorf("no answer from %s: %w", strings.Join(missing, ", "), ctx.Err())
		}
	}
	return answers, nil
}

// Respond subscribes a named responder to the questions of type Q, and returns
// the function that answers them until its context ends. Each question is
// answered in a goroutine of its own, so a slow one holds up no other.
func Respond[Q Event, A any](b *Bus, name string, respond func(context.Context, Q) A) (run func(context.Context)) {
	requests := Subscribe[Request[Q, A]](b, name, Every)
	return func(ctx context.Context) {
		var answering sync.WaitGroup
		defer answering.Wait()
		requests.Each(ctx, func(r Request[Q, A]) {
			answering.Go(func() {
				asked, cancel := context.WithCancel(r.ctx)
				defer cancel()
				defer context.AfterFunc(ctx, cancel)()
				select {
				case r.answers <- answer[A]{name, respond(asked, r.Question)}:
				case <-asked.Done():
				}
			})
		})
	}
}
