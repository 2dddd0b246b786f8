package operator

import (
	"encoding/json"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
)

// A summary is what the index keeps of a Template or an instance.
type summary struct {
	name
	// fingerprint changes with all that matters to a reconcile, and not with the status.
	fingerprint string
	template    name // that an instance names
	holds       bool // the instance has been admitted to it
}

// An index knows which instance uses which Template, and wakes those that a
// change bears on.
type index struct {
	wakeInstance, wakeTemplate func(name)
	synced                     chan struct{} // closed once the first list of instances is in

	mu      sync.Mutex
	users   map[name]map[name]bool // by Template
	holders map[name]int           // by Template
}

func newIndex(wakeInstance, wakeTemplate func(name)) *index {
	return &index{
		wakeInstance: wakeInstance, wakeTemplate: wakeTemplate, synced: make(chan struct{}),
		users: map[name]map[name]bool{}, holders: map[name]int{},
	}
}

// held reports whether a Template has instances.
func (x *index) held(template name) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.holders[template] > 0
}

func (x *index) templateSink() kube.Sink[summary] {
	return &differ{
		decode: func(object []byte) summary {
			return summarize(object, "metadata.[uid,generation,deletionTimestamp]")
		},
		changed: func(n name, _, _ summary) {
			x.wakeTemplate(n)
			x.mu.Lock()
			defer x.mu.Unlock()
			for user := range x.users[n] {
				x.wakeInstance(user)
			}
		},
		listed: func() {},
	}
}

func (x *index) instanceSink() kube.Sink[summary] {
	return &differ{
		decode: func(object []byte) summary {
			s := summarize(object, "metadata.[uid,generation,deletionTimestamp,labels,annotations]")
			var instance api.TemplateInstance
			_ = json.Unmarshal(object, &instance) // its reconcile reports a misfit; an error here would stop the watch for all
			s.template, s.holds = instance.Template(), instance.Holds()
			return s
		},
		changed: x.instanceChanged,
		listed:  sync.OnceFunc(func() { close(x.synced) }),
	}
}

func summarize(object []byte, fields string) summary {
	return summary{name: nameOf(object), fingerprint: kube.Digest(gjson.GetBytes(object, fields).Raw)}
}

func nameOf(object []byte) name {
	return name{Namespace: gjson.GetBytes(object, "metadata.namespace").Str, Name: gjson.GetBytes(object, "metadata.name").Str}
}

func (x *index) instanceChanged(n name, before, after summary) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if delete(x.users[before.template], n); len(x.users[before.template]) == 0 {
		delete(x.users, before.template)
	}
	if after != (summary{}) {
		if x.users[after.template] == nil {
			x.users[after.template] = map[name]bool{}
		}
		x.users[after.template][n] = true
	}
	if after.holds {
		if x.holders[after.template]++; x.holders[after.template] == 1 {
			x.wakeTemplate(after.template)
		}
	}
	if before.holds {
		if x.holders[before.template]--; x.holders[before.template] == 0 {
			delete(x.holders, before.template)
			x.wakeTemplate(before.template)
		}
	}
	if before.fingerprint != after.fingerprint {
		x.wakeInstance(n)
	}
}

// A differ is a sink that reports each summary that changes. The zero summary
// stands for an object that is not there.
type differ struct {
	decode  func(object []byte) summary
	changed func(n name, before, after summary)
	listed  func()
	known   map[name]summary
}

func (d *differ) Decode(object []byte) (summary, error) { return d.decode(object), nil }
func (d *differ) Failed(error)                          {} // the reflector logs it

func (d *differ) Replace(all []summary) {
	old := d.known
	d.known = make(map[name]summary, len(all))
	for _, s := range all {
		d.known[s.name] = old[s.name]
		delete(old, s.name)
		d.Put(s)
	}
	for n, before := range old {
		d.changed(n, before, summary{})
	}
	d.listed()
}

func (d *differ) Put(s summary) {
	if before := d.known[s.name]; before != s {
		d.known[s.name] = s
		d.changed(s.name, before, s)
	}
}

func (d *differ) Delete(s summary) {
	before := d.known[s.name]
	delete(d.known, s.name)
	d.changed(s.name, before, summary{})
}
