package memo

// A Pass is the state of one render. It is not safe for concurrent use.
type Pass struct {
	// Out is the text printed so far for the current output.
	Out []byte
	// Work counts calls and turns of loops, other than those in regions that have
	// nodes. The evaluator advances it.
	Work  int
	Owner Evaluator

	claims  map[Key]claim
	shared  map[Key]*Entry
	emitted []any
	guard
	// hasher serves keys, and values serves the hashes of values, which may be
	// taken while a key is being built.
	hasher, values Hasher

	// The rest is set only if cache is.
	cache *Cache
	recording
	marks    map[*node]*mark
	probes   map[Key]*probe
	repair   *repair
	replayer replayer
	report   reporter
}

// An Evaluator runs the templates of a pass.
type Evaluator interface {
	// Lend calls [Pass.Borrow] for the objects that templates have been given
	// since it was last called.
	Lend()
}

// NewPass starts a render that remembers nothing.
func NewPass() *Pass {
	return &Pass{claims: make(map[Key]claim), shared: make(map[Key]*Entry), guard: newGuard()}
}

// Recording reports whether the pass has a cache, and so needs regions.
func (p *Pass) Recording() bool { return p.cache != nil }

// Hasher returns an empty hasher, for a key that is valid until the next call.
func (p *Pass) Hasher() *Hasher { return p.hasher.reset(valueBudget) }

// An Answer says how a claim went.
type Answer uint8

// The answers to a claim.
const (
	First    Answer = iota // nobody had claimed the key
	Repeated               // it was claimed before, for the same thing
	Conflict               // it was claimed before, for something else
)

type claim struct {
	sum   uint64
	count int32
}

func (c claim) answer(sum uint64) Answer {
	switch {
	case c.count == 0:
		return First
	case c.sum == sum:
		return Repeated
	}
	return Conflict
}

// Claim takes key for the thing whose hash is sum, unless it is taken.
func (p *Pass) Claim(key Key, sum uint64) Answer {
	answer := p.claim(key, sum)
	p.record(event{kind: claimEvent, key: key, sum: sum, answer: answer})
	return answer
}

func (p *Pass) claim(key Key, sum uint64) Answer {
	c := p.claims[key]
	answer := c.answer(sum)
	if c.count == 0 {
		if c.sum = sum; p.repair != nil {
			answer = p.repair.firstAnswer(key, sum)
		}
	}
	c.count++
	p.claims[key] = c
	return answer
}

// Emit adds v, which must never change, to the render's effects.
func (p *Pass) Emit(v any) {
	p.emitted = append(p.emitted, v)
	if p.cache != nil {
		p.record(event{kind: emitEvent, at: int32(len(p.payloads))})
		p.payloads = append(p.payloads, v)
	}
}

// Emitted returns all that was emitted, in order.
func (p *Pass) Emitted() []any { return p.emitted }

// An Entry is a value that all templates of a render share: a global variable,
// a module's variables, or the result of shared.ComputeIfAbsent.
type Entry struct {
	Value any
	key   Key
	// born is the clock at which its factory began.
	born uint32
	// sum is its hash as of epoch, or 0 if that was never taken. A fixed entry
	// cannot change.
	sum   uint64
	epoch uint32
	fixed bool
	// ambient says that it gives the same wherever it is first asked for.
	ambient bool
	// first is its hash when it was made.
	first uint64
	// effort is the work spent on hashing it, and cost that of the first time.
	effort, cost int
	// reader is the start of the region that last recorded a read of sum.
	reader uint32
	// containers is its mutable memory as of epoch, until that is pinned.
	containers []span
}

// The first halves of keys that are numbers and not hashes.
const (
	globalKey = iota + 1
	moduleKey
)

// ModuleKey returns the key under which the numbered module's variables are shared.
func ModuleKey(number int) Key { return Key{moduleKey, uint64(number)} }

// Define sets a global variable, before any template runs.
func (p *Pass) Define(v any) *Entry {
	e := &Entry{Value: v, key: Key{globalKey, uint64(len(p.globals))}, ambient: true}
	if p.cache != nil {
		e.first, _ = p.sumOf(e)
		p.globals = append(p.globals, e)
	}
	return e
}

// Get returns the shared value key, or nil.
func (p *Pass) Get(key Key) *Entry {
	e := p.find(key)
	if e != nil {
		p.Read(e)
	} else {
		p.record(event{kind: getEvent, key: key})
	}
	return e
}

// Has reports whether there is a shared value key. If not, the caller must run
// its factory and call [Pass.Set]; if so, it must call [Pass.Get].
func (p *Pass) Has(key Key) bool { return p.find(key) != nil }

func (p *Pass) find(key Key) *Entry {
	if key[0] == globalKey {
		return p.globals[key[1]]
	}
	if e := p.shared[key]; e != nil || p.repair == nil {
		return e
	}
	return p.repair.earlier(p, key)
}

// Read notes that a template is about to use e.
func (p *Pass) Read(e *Entry) {
	if p.cache == nil {
		return
	}
	sum, ok := p.sumOf(e)
	if !ok {
		p.taintSince(e.born, "it reads a large shared value that keeps changing")
		return
	}
	if p.repair != nil {
		p.repair.checkRead(e)
	}
	if start := p.top().start; e.reader != start {
		e.reader = start
		p.record(event{kind: getEvent, key: e.key, sum: sum})
	}
}

// sumOf returns the hash of e's value, unless taking it has become too costly.
func (p *Pass) sumOf(e *Entry) (sum uint64, ok bool) {
	if e.fixed || e.sum != 0 && e.epoch == p.epoch {
		return e.sum, true
	}
	if e.effort < 0 {
		return 0, false
	}
	h := p.values.reset(valueBudget)
	h.Any(e.Value)
	spent := valueBudget - h.budget
	if e.cost == 0 {
		e.cost = spent
	}
	if spent > inputBudget/8 {
		e.effort += spent
	}
	if h.budget < 0 || e.effort > 4*max(e.cost, inputBudget) {
		e.effort, e.sum = -1, 0
		return 0, false
	}
	p.publish(h.containers)
	e.containers = append(e.containers[:0], h.containers...)
	e.sum, e.epoch, e.reader = h.sum(), p.epoch, 0
	return e.sum, true
}

// sum is the short hash by which a value is compared with itself as it was. It
// is never 0.
func (h *Hasher) sum() uint64 { return h.Key()[0] | 1 }

// Set makes v the shared value key. With a cache, v must be the result of the
// region that has just ended, which began at the given clock.
func (p *Pass) Set(key Key, v any, began uint32, ambient bool) *Entry {
	e := &Entry{Value: v, key: key, born: began}
	if p.cache != nil {
		last := &p.events[len(p.events)-1]
		n := last.child
		last.kind, last.key = computeEvent, key
		e.first, e.ambient = n.more.resultSum, ambient && !n.is(actsBelow|readsBelow)
		if e.ambient {
			last.answer = ambientValue
		}
		if e.fixed = n.is(linked); e.fixed {
			e.sum = e.first
		}
		p.top().flags |= actsBelow
		if n.is(returnsRefs) {
			p.top().flags |= leaksRefs
		}
	}
	p.shared[key] = e
	return e
}

// ReadStore notes a lookup, whose key is as [Pass.StoreChanged] would give it.
func (p *Pass) ReadStore(store int, keys []string) {
	if p.cache != nil {
		p.top().stores |= 1 << (store % 64)
		p.addRead(p.storeKey(store, keys))
	}
}

func (p *Pass) storeKey(store int, keys []string) Key {
	h := p.Hasher()
	h.Int(int64(store))
	for _, k := range keys {
		h.String(k)
	}
	return h.Key()
}

// A probe is a question to the world outside, other than a store lookup.
type probe struct {
	what string
	sum  uint64
	// ask is nil if the question cannot be asked again.
	ask func(*Pass) any
}

// Probe notes that the question called what got an answer. The next render
// calls ask, and runs the region again if the answer differs or ask is nil.
func (p *Pass) Probe(what string, answer any, ask func(*Pass) any) {
	if p.cache == nil {
		return
	}
	key := p.storeKey(-1, []string{what})
	if old := p.probes[key]; old == nil {
		p.probes[key] = &probe{what, p.answerSum(answer), ask}
	} else if old.ask != nil && old.sum != p.answerSum(answer) {
		old.ask = nil
	}
	p.addRead(key)
}

func (p *Pass) answerSum(answer any) uint64 {
	h := p.values.reset(valueBudget)
	if h.Any(answer); h.budget < 0 {
		return 0
	}
	return h.sum()
}
