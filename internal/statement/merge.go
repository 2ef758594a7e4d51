package statement

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/internal/table"
)

// A key is the same for entries that cannot be told apart. Ids are made from
// keys, and earlier runs remember them, so what goes into a key must never change.
type key [12]byte

func keyOf(parts ...string) key {
	text := make([]byte, 0, 512)
	for _, part := range parts {
		text = append(strconv.AppendInt(text, int64(len(part)), 10), ':')
		text = append(text, part...)
	}
	digest := sha256.Sum256(text)
	return key(digest[:len(key{})])
}

// id names the nth of several like things.
func (k key) id(n int) string {
	numbered := keyOf(string(k[:]), strconv.Itoa(n))
	return hex.EncodeToString(numbered[:])
}

func (i *Item) key() key {
	return keyOf(i.Amount, i.EndToEndID, cmp.Or(i.CounterpartyAccount, compact(i.Counterparty)), compact(i.Remittance))
}

func (e *entry) day() string { return cmp.Or(e.items[0].BookingDate, e.items[0].ValueDate) }

// identify leaves out all that belongs to the statement. Where the bank gives a
// reference it also leaves out the texts, of which an intraday report may have less.
// The reference alone would not do, since some banks use one again.
func (e *entry) identify(account string) {
	parts := []string{account, e.items[0].Currency, e.day(), money(e.amount), e.reference}
	if e.reference == "" {
		for _, item := range e.items {
			k := item.key()
			parts = append(parts, string(k[:]))
		}
		slices.Sort(parts[len(parts)-len(e.items):])
	}
	e.key = keyOf(parts...)
}

// name gives the entry's items their ids.
func (e *entry) name(id string, s *statement) {
	like := map[key]int{}
	for _, item := range e.items {
		item.ID, item.EntryID, item.Account, item.Statement, item.Source = id, id, s.account, s.name, s.source
		if len(e.items) > 1 {
			k := item.key()
			like[k]++
			item.ID = id + "-" + k.id(like[k])[:12]
		}
	}
}

// contradicts reports whether two entries with one id are clearly different payments.
func (e *entry) contradicts(other *entry) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	a, b := e.items[0], other.items[0]
	return len(e.items) == 1 && len(other.items) == 1 &&
		(differ(a.EndToEndID, b.EndToEndID) || differ(a.CounterpartyAccount, b.CounterpartyAccount))
}

// A series is statements of which each goes on where the last one stopped.
// Like entries are counted through a series: they are several payments, not one told twice.
type series struct {
	last  *statement
	count map[key]int
}

// follows reports whether s has only entries that were booked after those of the series.
func (s *statement) follows(before *series) bool {
	last := before.last
	if !s.hasBalances() || !last.hasBalances() {
		return s.laterPage && s.page == last.page+1 || s.format == camt054 && s.file == last.file
	}
	if !maps.EqualFunc(s.opening, last.closing, decimal.Decimal.Equal) {
		return false
	}
	if s.laterPage && last.morePages {
		return true
	}
	if maps.EqualFunc(s.opening, last.opening, decimal.Decimal.Equal) || s.firstDay < last.lastDay {
		return false
	}
	// If s began before the series ended, and yet with its closing balance, then what both hold must come to nothing.
	var shared decimal.Decimal
	alike := false
	for _, e := range s.entries {
		if before.count[e.key] > 0 {
			shared, alike = shared.Add(e.amount), true
		}
	}
	return !alike || !shared.IsZero()
}

// fingerprint is the same for a statement and a second copy of it.
func (s *statement) fingerprint() key {
	parts := []string{s.name, fmt.Sprint(s.sequence, s.page, s.opening, s.closing)}
	for _, e := range s.entries {
		parts = append(parts, string(e.key[:]))
	}
	return keyOf(parts...)
}

// number gives every entry its id. It takes the statements in the bank's order,
// so that the order of the files changes no id.
func (r *reader) number(statements []*statement) {
	for _, s := range statements {
		s.firstDay = s.entries[0].day()
		for _, e := range s.entries {
			e.identify(s.account)
			s.firstDay, s.lastDay = min(s.firstDay, e.day()), max(s.lastDay, e.day())
		}
	}
	statements = slices.Clone(statements)
	slices.SortStableFunc(statements, func(a, b *statement) int {
		return cmp.Or(cmp.Compare(a.firstDay, b.firstDay), cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.page, b.page))
	})
	// A series is found by where it stopped: its account and balance.
	open := map[string]*series{}
	place := func(s *statement, balances map[string]decimal.Decimal) string {
		if !s.hasBalances() {
			return s.account
		}
		return fmt.Sprint(s.account, balances)
	}
	originals := map[key]*statement{}
	for _, s := range statements {
		fingerprint := s.fingerprint()
		if original := originals[fingerprint]; original != nil {
			for i, e := range s.entries {
				e.name(original.entries[i].items[0].EntryID, s)
			}
			continue
		}
		originals[fingerprint] = s
		in := open[place(s, s.opening)]
		if in != nil && s.follows(in) {
			delete(open, place(s, s.opening))
		} else {
			in = &series{count: map[key]int{}}
			if s.laterPage {
				r.warn(s.source, "the page before this one was not read; give all pages at once, so that like payments get different ids")
			}
		}
		for _, e := range s.entries {
			in.count[e.key]++
			e.name(e.key.id(in.count[e.key]), s)
		}
		in.last, open[place(s, s.closing)] = s, in
	}
}

// finish lists each entry once, in the order of the files.
func (r *reader) finish() Result {
	statements := slices.DeleteFunc(r.accepted, func(s *statement) bool { return len(s.entries) == 0 })
	r.number(statements)
	var entries []*entry
	positions := map[string]int{}
	for _, s := range statements {
		if err := s.conflict(entries, positions); err != nil {
			r.reject(s.source, err)
			continue
		}
		var repeated, unreferenced int
		for _, e := range s.entries {
			at, known := positions[e.items[0].EntryID]
			if !known {
				e.foundIn = s.format
				positions[e.items[0].EntryID], entries = len(entries), append(entries, e)
				continue
			}
			if repeated++; e.reference == "" {
				unreferenced++
			}
			entries[at].foundIn |= s.format
			e.foundIn = entries[at].foundIn
			// A statement may give a batch as a sum and a notification its details, or the one more text than the other.
			if cmp.Or(cmp.Compare(len(e.items), len(entries[at].items)), cmp.Compare(e.items[0].told(), entries[at].items[0].told())) > 0 {
				entries[at] = e
			}
		}
		if unreferenced > 0 {
			r.warn(s.source, "entries that are also in another statement are listed once: %d, of which %d have no bank reference "+
				"and were matched by day, amount, counterparty and text", repeated, unreferenced)
		} else if repeated > 0 {
			r.warn(s.source, "entries that are also in another statement are listed once: %d", repeated)
		}
	}
	for _, e := range entries {
		if item := e.items[0]; e.unsplit {
			r.warn(item.Source, "the details of the batch of %s %s on %s do not add up to it, so it is one item", item.Amount, item.Currency, e.day())
		} else if e.instructed != "" {
			r.warn(item.Source, "the entry of %s %s on %s is for a transaction of %s; the item has the amount booked, so check for charges",
				item.Amount, item.Currency, e.day(), e.instructed)
		}
		r.result.Items = append(r.result.Items, e.items...)
	}
	r.warnOfMixedExports(entries)
	return r.result
}

// told measures how much the bank says of a transaction.
func (i *Item) told() int {
	return len(i.Counterparty) + len(i.CounterpartyAccount) + len(i.EndToEndID) + len(i.Remittance)
}

// conflict finds an entry that has the id of a different payment, and would be lost as a repeat of it.
func (s *statement) conflict(entries []*entry, positions map[string]int) error {
	for _, e := range s.entries {
		item := e.items[0]
		if at, known := positions[item.EntryID]; known && e.contradicts(entries[at]) {
			return fmt.Errorf("its entry of %s on %s has the bank reference %s, as has a different payment in %s; export these days as one statement",
				item.Amount, e.day(), table.Quote(e.reference), entries[at].items[0].Source)
		}
	}
	return nil
}
