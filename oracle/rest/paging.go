package rest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/oracle"
)

const (
	// Paging that gives more empty pages in a row is taken to be endless.
	maxEmptyPages = 100
	// listings is how often a collection that moves between pages is read.
	listings = 3
	noTotal  = -1
)

var errMoved = errors.New("the collection changed between its pages")

type page struct {
	answer
	address *url.URL
	records []oracle.Record
	total   int
}

// list reads every page. A record added or removed meanwhile shifts the later
// pages, so that another is missed or read twice; then it starts again.
func (c *collection) list(ctx context.Context, start *url.URL) (records []oracle.Record, err error) {
	if err := c.refused.recall(start); err != nil {
		return nil, err
	}
	for range listings {
		if records, err = c.listOnce(ctx, start); !errors.Is(err, errMoved) {
			break
		}
	}
	if errors.Is(err, errEndless) {
		c.refused.remember(start, err)
	}
	return records, err
}

func (c *collection) listOnce(ctx context.Context, start *url.URL) (records []oracle.Record, err error) {
	address := start
	if c.Paging.PageParam != "" {
		address = withParam(address, c.Paging.PageParam, c.pageNumber(0))
	}
	visited, contents, pageOf := map[fingerprint]bool{}, map[fingerprint]bool{}, map[fingerprint]int{}
	total, empty, taken := noTotal, 0, c.newTally()
	var first page
	var denied *sign // a sign of more on the page before, where More said that there was none
	for n := 1; ; n++ {
		visited[addressDigest(address)] = true
		p, err := c.page(ctx, address, taken)
		if err == nil && n == 1 {
			first = p
			err = c.checkFirstPage(ctx, start, p)
		}
		if err != nil {
			return nil, err
		}
		if n > 1 && p.total != total {
			return nil, requestError(address, fmt.Errorf("%w, or its total counts one page only", errMoved))
		}
		if denied != nil && len(p.records) > 0 {
			return nil, requestError(address, fmt.Errorf("%w, or its `more` is wrong: that is false, but %s, and there are", errMoved, denied.says))
		}
		total, records = p.total, append(records, p.records...)
		var next *url.URL
		if next, denied, err = c.advance(first, p, position{n, len(records)}); err != nil {
			return nil, requestError(address, err)
		}
		if n > 1 || next != nil {
			content := digest(p.records...)
			if len(p.records) == 0 {
				empty++
			} else {
				empty = 0
			}
			if empty > maxEmptyPages {
				return nil, requestError(address,
					fmt.Errorf("page %d leads nowhere, past the limit of %d empty pages in a row; check the collection's paging", n, maxEmptyPages))
			}
			if empty == 0 && contents[content] || next != nil && visited[addressDigest(next)] {
				return nil, requestError(address, fmt.Errorf("page %d repeats an earlier one or leads nowhere; check the collection's paging", n))
			}
			contents[content] = true
			if c.overlaps(pageOf, p, n) {
				return nil, requestError(address,
					fmt.Errorf("%w: page %d has a record of an earlier page, so another may be missing; sort the collection by its key", errMoved, n))
			}
		}
		if next == nil || total != noTotal && len(records) > total {
			break
		}
		address = next
	}
	if total != noTotal && total != len(records) {
		return nil, requestError(address, fmt.Errorf("the server counts %d records but sent %d; "+
			"check the collection's paging, and its total at %q", total, len(records), cmp.Or(c.Paging.Total, c.Paging.TotalHeader)))
	}
	return records, nil
}

// overlaps reports whether page n has a record that an earlier page had. Without
// a key, two records may rightly be alike.
func (c *collection) overlaps(pageOf map[fingerprint]int, p page, n int) bool {
	for i := 0; len(c.Key) > 0 && i < len(p.records); i++ {
		record := digest(p.records[i])
		if earlier := pageOf[record]; earlier != 0 && earlier != n {
			return true
		}
		pageOf[record] = n
	}
	return false
}

// checkFirstPage makes sure that pages are counted from 1, by comparing page 1
// with what the server gives when no page is named. Once is enough.
func (c *collection) checkFirstPage(ctx context.Context, start *url.URL, first page) error {
	if c.Paging.PageParam == "" || c.Paging.ZeroBased || c.countsFromOne.Load() {
		return nil
	}
	unnamed, err := c.page(ctx, start, c.newTally())
	switch {
	case errors.Is(err, errBadRequest):
		c.countsFromOne.Store(true) // the server insists on a page, so there is no telling
	case err != nil || len(unnamed.records) == 0:
		return err
	case len(first.records) == 0 || digest(first.records[0]) != digest(unnamed.records[0]):
		return requestError(first.address, fmt.Errorf("%w, or page 1 is not its first; if pages are counted from 0, set zero_based", errMoved))
	default:
		c.countsFromOne.Store(true)
	}
	return nil
}

type fingerprint [sha256.Size]byte

func addressDigest(address *url.URL) fingerprint { return sha256.Sum256([]byte(address.String())) }

func digest(records ...oracle.Record) fingerprint {
	var content []byte
	for _, record := range records {
		for _, cell := range record {
			content = append(append(content, cell.Text...), 0)
		}
	}
	return sha256.Sum256(content)
}

func (c *collection) page(ctx context.Context, address *url.URL, t *tally) (page, error) {
	answer, err := c.server.get(ctx, address)
	if err != nil {
		return page{}, err
	}
	p := page{answer: answer, address: address, total: noTotal}
	if err := c.fill(&p, t); err != nil {
		return page{}, requestError(address, err)
	}
	return p, nil
}

func (c *collection) fill(p *page, t *tally) (err error) {
	if err := p.failure(); err != nil {
		return err
	}
	list, ok := p.at(c.Records).([]any)
	if !ok && c.Records == "" {
		return errors.New("the answer is not a list; if it holds one, say where its records are")
	} else if !ok {
		return fmt.Errorf("the answer has no list at %q; check where the collection's records are", c.Records)
	}
	if err := t.add(p.answer, len(list)); err != nil {
		return err
	}
	if most := c.server.limit(maxEnvelopeValues); p.values > most && !c.Paging.None && int64(len(c.envelope(*p))) > most {
		return fmt.Errorf("the answer has more than the limit of %d values beside its records; "+
			"name the field that holds them under `disregard`, or raise max_bytes", most)
	}
	p.records = make([]oracle.Record, len(list))
	for i, value := range list {
		if p.records[i], err = c.record(value, t); err != nil {
			return err
		}
	}
	place, count := c.Paging.TotalHeader, p.header.Get(c.Paging.TotalHeader)
	if c.Paging.Total != "" {
		place, count = c.Paging.Total, p.text(c.Paging.Total)
	}
	if place != "" {
		if p.total, err = strconv.Atoi(count); err != nil || p.total < 0 {
			return fmt.Errorf("the answer has no count at %q; check where the collection's total is", place)
		}
	}
	return nil
}

// advance returns the address of the page after p, or nil if the listing is whole.
// Some APIs link to a next page even from the last. So where More denies a sign,
// that sign is returned too, and the next page must turn out to be empty.
func (c *collection) advance(first, p page, at position) (next *url.URL, denied *sign, err error) {
	paging := c.Paging
	if paging.None {
		return nil, nil, nil
	}
	more, isFlag := p.at(paging.More).(bool)
	if paging.More != "" && !isFlag {
		return nil, nil, fmt.Errorf("the answer has no true or false at %q; check the collection's paging", paging.More)
	}
	if more || paging.More == "" {
		if next, err = c.next(p, at, more); next != nil || err != nil {
			return next, nil, err
		}
	}
	if more {
		return nil, nil, fmt.Errorf("%q in the answer says that there are more records, but not where; "+
			"check the collection's paging", paging.More)
	}
	if p.total != noTotal && p.total != at.records {
		return nil, nil, nil // the caller reports the difference
	}
	s, found := c.signOfMore(first, p, at)
	if !found {
		return nil, nil, nil
	}
	if paging.More != "" && len(p.records) > 0 {
		if next, err = c.next(p, at, false); next != nil || err != nil {
			return next, &s, err
		}
	}
	return nil, nil, paging.unreadable(s)
}

// next returns where the paging leads from p, or nil.
func (c *collection) next(p page, at position, more bool) (*url.URL, error) {
	paging := c.Paging
	exhausted := len(p.records) == 0 || c.totalReached(p, at)
	switch {
	case paging.Next != "" && p.link(paging.Next) != "":
		return c.server.follow(p.address, p.link(paging.Next))
	case paging.Cursor != "":
		if cursor := p.text(paging.Cursor); cursor != "" {
			// Some servers end by handing back the cursor that they were given.
			if len(p.records) == 0 && !more && cursor == p.address.Query().Get(paging.CursorParam) {
				return nil, nil
			}
			return withParam(p.address, paging.CursorParam, cursor), nil
		}
	case paging.CursorParam != "" && !exhausted:
		return withParam(p.address, paging.CursorParam, p.records[len(p.records)-1].Cell(c.Key[0]).Text), nil
	case paging.PageParam != "" && !exhausted:
		return withParam(p.address, paging.PageParam, c.pageNumber(at.pages)), nil
	case paging.OffsetParam != "" && !exhausted:
		return withParam(p.address, paging.OffsetParam, strconv.Itoa(at.records)), nil
	case paging.CursorParam+paging.PageParam+paging.OffsetParam != "" && !more:
		return nil, nil
	}
	if link := headerLink(p.header.Values("Link"), "next"); link != "" {
		return c.server.follow(p.address, link)
	}
	return nil, nil
}

func (c *collection) pageNumber(pagesRead int) string {
	if c.Paging.ZeroBased {
		return strconv.Itoa(pagesRead)
	}
	return strconv.Itoa(pagesRead + 1)
}

// withParam sets one query parameter, and leaves the others as they were written.
func withParam(address *url.URL, name, value string) *url.URL {
	pairs := slices.DeleteFunc(strings.Split(address.RawQuery, "&"), func(pair string) bool {
		written, _, _ := strings.Cut(pair, "=")
		unescaped, _ := url.QueryUnescape(written)
		return pair == "" || unescaped == name
	})
	changed := *address
	changed.RawQuery = strings.Join(append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(value)), "&")
	return &changed
}
