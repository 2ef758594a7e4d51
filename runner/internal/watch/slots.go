package watch

import (
	"hash/maphash"
	"iter"
)

// A slot says where a row is on the shelf. It is all that memory holds of a row.
type slot struct {
	at int64
	// hash is of the row's key. It only narrows a search: rows are compared by their values.
	hash uint32
	// next is an older slot with the same hash, as a faulty system may hold a key twice.
	next int32
}

const (
	none    = -1
	removed = -1

	pageSlots = 1 << 14
)

// slots finds a table's rows by key. A slot is never reused, so that a scan in
// progress can mark slots as seen. Slots lie in pages, so that growing copies few.
type slots struct {
	seed  maphash.Seed
	pages [][]slot
	count int32
	// heads is an open-addressed table of each hash's newest slot, plus one.
	heads  []int32
	hashes int
}

func newSlots() slots { return slots{seed: maphash.MakeSeed(), heads: make([]int32, 8)} }

func (s *slots) slot(i int32) *slot { return &s.pages[i/pageSlots][i%pageSlots] }

func (s *slots) hash(key string) uint32 { return uint32(maphash.String(s.seed, key)) }

// head returns the place in heads that a hash has, or would have.
func (s *slots) head(hash uint32) *int32 {
	for place := hash; ; place++ {
		head := &s.heads[place&uint32(len(s.heads)-1)]
		if *head == 0 || s.slot(*head-1).hash == hash {
			return head
		}
	}
}

func (s *slots) push(key string, at int64) {
	if s.count%pageSlots == 0 {
		s.pages = append(s.pages, make([]slot, 0, min(s.count, pageSlots)))
	}
	last := len(s.pages) - 1
	s.pages[last] = append(s.pages[last], slot{at: at})
	s.count++
	s.link(s.count-1, key)
}

func (s *slots) link(i int32, key string) {
	if s.hashes >= len(s.heads)/4*3 {
		old := s.heads
		s.heads = make([]int32, 2*len(old))
		for _, head := range old {
			if head != 0 {
				*s.head(s.slot(head - 1).hash) = head
			}
		}
	}
	linked := s.slot(i)
	linked.hash = s.hash(key)
	head := s.head(linked.hash)
	if *head == 0 {
		s.hashes++
	}
	linked.next, *head = *head-1, i+1
}

func (s *slots) unlinkAll() {
	clear(s.heads)
	s.hashes = 0
}

// chain visits the slots in use that have a hash, newest first.
func (s *slots) chain(hash uint32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for i := *s.head(hash) - 1; i != none; i = s.slot(i).next {
			// Removed slots are cut out on the way, so that no later search passes them.
			at := s.slot(i)
			for at.next != none && s.slot(at.next).at == removed {
				at.next = s.slot(at.next).next
			}
			if at.at != removed && !yield(i) {
				return
			}
		}
	}
}

// all visits the slots in use, oldest first.
func (s *slots) all() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for i := range s.count {
			if s.slot(i).at != removed && !yield(i) {
				return
			}
		}
	}
}
