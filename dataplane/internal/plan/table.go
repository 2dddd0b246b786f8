package plan

import (
	"hash/maphash"
	"iter"
	"slices"
)

// A table is an immutable hash table. A changed copy shares all but the
// buckets that changed, so a change costs a 256th of a full copy.
type table[K comparable, V any] struct {
	buckets [256][]tableEntry[K, V]
}

type tableEntry[K comparable, V any] struct {
	key   K
	value V
}

func (t *table[K, V]) find(key K) (bucket uint8, index int) {
	bucket = uint8(maphash.Comparable(hashSeed, key))
	return bucket, slices.IndexFunc(t.buckets[bucket], func(e tableEntry[K, V]) bool { return e.key == key })
}

func (t *table[K, V]) get(key K) (value V, ok bool) {
	bucket, i := t.find(key)
	if i < 0 {
		return value, false
	}
	return t.buckets[bucket][i].value, true
}

func (t *table[K, V]) keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		for _, bucket := range &t.buckets {
			for _, e := range bucket {
				if !yield(e.key) {
					return
				}
			}
		}
	}
}

// A tableEditor makes a changed copy of a table.
type tableEditor[K comparable, V any] struct {
	*table[K, V]
	owned [256]bool
}

func (t *table[K, V]) edit() *tableEditor[K, V] {
	return &tableEditor[K, V]{table: &table[K, V]{buckets: t.buckets}}
}

func (e *tableEditor[K, V]) remove(key K) uint8 {
	bucket, i := e.find(key)
	if !e.owned[bucket] {
		e.buckets[bucket], e.owned[bucket] = slices.Clone(e.buckets[bucket]), true
	}
	if i >= 0 {
		e.buckets[bucket] = slices.Delete(e.buckets[bucket], i, i+1)
	}
	return bucket
}

func (e *tableEditor[K, V]) put(key K, value V) {
	bucket := e.remove(key)
	e.buckets[bucket] = append(e.buckets[bucket], tableEntry[K, V]{key, value})
}
