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
	for attempt := 1; ; attempt++ {
		var overlap bool
		records, overlap, err = c.listOnce(ctx, start)
		// A key that is on two pages every time is really held twice.
		if attempt == listings || !overlap && !errors.Is(err, errMoved) {
			return records, err
		}
	}
}

func (c *collection) listOnce(ctx context.Context, address *url.URL) (records []oracle.Record, overlap bool, err error) {
	if c.Paging.PageParam != "" {
		address = withParam(address, c.Paging.PageParam, c.pageNumber(0))
	}
	visited, contents, keys := map[string]bool{}, map[[sha256.Size]byte]bool{}, map[string]int{}
	total, empty := noTotal, 0
	for n := 1; ; n++ {
		visited[address.String()] = true
		p, err := c.page(ctx, address)
		if err != nil {
			return nil, false, err
		}
		if n > 1 && p.total != total {
			return nil, false, requestError(address, errMoved)
		}
		total, records = p.total, append(records, p.records...)
		next, err := c.next(p, n, len(records))
		if err != nil {
			return nil, false, requestError(address, err)
		}
		if n > 1 || next != nil {
			content := p.digest()
			if len(p.records) == 0 {
				empty++
			} else {
				empty = 0
			}
			if empty == 0 && contents[content] || next != nil && visited[next.String()] || empty > maxEmptyPages || n > maxPages {
				return nil, false, requestError(address, fmt.Errorf("page %d repeats an earlier one or leads nowhere; check the collection's paging", n))
			}
			contents[content] = true
			overlap = c.noteKeys(keys, p, n) || overlap
		}
		if next == nil {
			break
		}
		address = next
	}
	if total != noTotal && total != len(records) {
		return nil, false, requestError(address, fmt.Errorf("the server counts %d records but sent %d; check the collection's paging", total, len(records)))
	}
	return records, overlap, nil
}

// noteKeys reports whether page n has a key that an earlier page had.
func (c *collection) noteKeys(pageOf map[string]int, p page, n int) (overlap bool) {
	if len(c.Key) == 0 {
		return false
	}
	for _, record := range p.records {
		var key string
		for _, column := range c.Key {
			key += record.Cell(column).Text + "\x00"
		}
		overlap = overlap || pageOf[key] != 0 && pageOf[key] != n
		pageOf[key] = n
	}
	return overlap
}

func (p page) digest() [sha256.Size]byte {
	var content []byte
	for _, record := range p.records {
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
	if place := p.hintOfMore(); place != "" && read != p.total {
		return nil, fmt.Errorf("%q in the answer says that there are more records; set the collection's paging", place)
	}
	return nil, nil
}

// hintOfMore looks where APIs commonly say that a page is not the last, so that
// paging that was left out or misspelled does not pass for a short collection.
func (p page) hintOfMore() string {
	for _, parent := range []string{"", "links.", "_links.", "meta.", "paging.", "pagination."} {
		for _, name := range []string{"next", "next.href", "next_page", "nextPage", "next_url", "next_cursor", "nextCursor",
			"next_page_token", "nextPageToken", "nextRecordsUrl", "@odata.nextLink", "has_more", "hasMore"} {
			if !slices.Contains([]string{"", "false", "0"}, p.text(parent+name)) {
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
