package rest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/oracle"
)

const (
	// Paging that goes past either bound is taken to be endless.
	maxPages      = 100_000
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
	for range listings {
		if records, err = c.listOnce(ctx, start); !errors.Is(err, errMoved) {
			break
		}
	}
	return records, err
}

func (c *collection) listOnce(ctx context.Context, start *url.URL) (records []oracle.Record, err error) {
	address := start
	if c.Paging.PageParam != "" {
		address = withParam(address, c.Paging.PageParam, c.pageNumber(0))
	}
	visited, contents, pageOf := map[string]bool{}, map[fingerprint]bool{}, map[fingerprint]int{}
	total, empty := noTotal, 0
	for n := 1; ; n++ {
		visited[address.String()] = true
		p, err := c.page(ctx, address)
		if err == nil && n == 1 {
			err = c.checkFirstPage(ctx, start, p)
		}
		if err != nil {
			return nil, err
		}
		if n > 1 && p.total != total {
			return nil, requestError(address, errMoved)
		}
		total, records = p.total, append(records, p.records...)
		next, err := c.next(p, n, len(records))
		if err != nil {
			return nil, requestError(address, err)
		}
		if n > 1 || next != nil {
			content := digest(p.records...)
			if len(p.records) == 0 {
				empty++
			} else {
				empty = 0
			}
			if empty == 0 && contents[content] || next != nil && visited[next.String()] || empty > maxEmptyPages || n > maxPages {
				return nil, requestError(address, fmt.Errorf("page %d repeats an earlier one or leads nowhere; check the collection's paging", n))
			}
			contents[content] = true
			if c.overlaps(pageOf, p, n) {
				return nil, requestError(address, fmt.Errorf("%w: page %d has a record of an earlier page, so another may be missing; sort the collection by its key", errMoved, n))
			}
		}
		if next == nil {
			break
		}
		address = next
	}
	if total != noTotal && total != len(records) {
		return nil, requestError(address, fmt.Errorf("the server counts %d records but sent %d; check the collection's paging", total, len(records)))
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
	unnamed, err := c.page(ctx, start)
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

func digest(records ...oracle.Record) fingerprint {
	var content []byte
	for _, record := range records {
		for _, cell := range record {
			content = append(append(content, cell.Text...), 0)
		}
	}
	return sha256.Sum256(content)
}

func (c *collection) page(ctx context.Context, address *url.URL) (page, error) {
	answer, err := c.server.get(ctx, address)
	if err != nil {
		return page{}, err
	}
	p := page{answer: answer, address: address, total: noTotal}
	if err := c.fill(&p); err != nil {
		return page{}, requestError(address, err)
	}
	return p, nil
}

func (c *collection) fill(p *page) (err error) {
	if err := p.failure(); err != nil {
		return err
	}
	list, ok := p.at(c.Records).([]any)
	if !ok && c.Records == "" {
		return errors.New("the answer is not a list; if it holds one, say where its records are")
	} else if !ok {
		return fmt.Errorf("the answer has no list at %q; check where the collection's records are", c.Records)
	}
	p.records = make([]oracle.Record, len(list))
	for i, value := range list {
		if p.records[i], err = c.record(value); err != nil {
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

// next returns the address of the page after the nth, or nil at the end.
func (c *collection) next(p page, n, read int) (*url.URL, error) {
	paging, more := c.Paging, false
	if paging.None {
		return nil, nil
	}
	if paging.More != "" {
		var ok bool
		if more, ok = p.at(paging.More).(bool); !ok {
			return nil, fmt.Errorf("the answer has no true or false at %q; check the collection's paging", paging.More)
		} else if !more {
			return nil, nil
		}
	}
	exhausted := len(p.records) == 0 || read == p.total
	switch {
	case paging.Next != "" && p.text(paging.Next) != "":
		return c.server.follow(p.address, p.text(paging.Next))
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
		return withParam(p.address, paging.PageParam, c.pageNumber(n)), nil
	case paging.OffsetParam != "" && !exhausted:
		return withParam(p.address, paging.OffsetParam, strconv.Itoa(read)), nil
	case paging.CursorParam+paging.PageParam+paging.OffsetParam != "" && !more:
		return nil, nil
	}
	if link := nextLink(p.header.Values("Link")); link != "" {
		return c.server.follow(p.address, link)
	}
	if more {
		return nil, errors.New("the answer says that there are more records, but not where; check the collection's paging")
	}
	if place := p.hintOfMore(read); place != "" && read != p.total {
		return nil, fmt.Errorf("%q in the answer says that there are more records; set the collection's paging, to none if it has one page", place)
	}
	return nil, nil
}

// hintOfMore looks where APIs commonly say that a page is not the last, so that
// paging that was left out or misspelled does not pass for a short collection.
func (p page) hintOfMore(read int) string {
	exceeds := func(count string) bool {
		n, err := strconv.Atoi(count)
		return err == nil && n > read && p.total == noTotal
	}
	if exceeds(p.header.Get("X-Total-Count")) {
		return "X-Total-Count"
	}
	for _, parent := range []string{"", "links.", "_links.", "meta.", "paging.", "pagination."} {
		for _, name := range []string{"next", "next.href", "next_page", "nextPage", "next_url", "next_cursor", "nextCursor",
			"next_page_token", "nextPageToken", "nextRecordsUrl", "@odata.nextLink", "has_more", "hasMore"} {
			if !slices.Contains([]string{"", "false", "0"}, p.text(parent+name)) {
				return parent + name
			}
		}
		for _, name := range []string{"total", "count", "total_count", "totalCount", "totalElements", "totalSize", "@odata.count"} {
			if exceeds(p.text(parent + name)) {
				return parent + name
			}
		}
		for _, name := range []string{"last", "is_last", "isLast"} {
			if p.text(parent+name) == "false" {
				return parent + name
			}
		}
	}
	return ""
}

func (c *collection) pageNumber(pagesRead int) string {
	if c.Paging.ZeroBased {
		return strconv.Itoa(pagesRead)
	}
	return strconv.Itoa(pagesRead + 1)
}

var (
	linkValue = regexp.MustCompile(`<([^>]*)>((?:"[^"]*"|[^<"])*)`)
	linkRel   = regexp.MustCompile(`(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))`)
)

// nextLink returns the target with the relation "next" in RFC 8288 headers.
func nextLink(headers []string) string {
	for _, link := range linkValue.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		rel := linkRel.FindStringSubmatch(link[2])
		if rel != nil && slices.Contains(strings.Fields(strings.ToLower(rel[1]+rel[2])), "next") {
			return link[1]
		}
	}
	return ""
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
