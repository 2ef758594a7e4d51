package rest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/countersign/countersign/oracle"
)

type collection struct {
	Collection
	server *server
	first  *url.URL
	// countsFromOne is set once page 1 has been seen to be the first.
	countsFromOne atomic.Bool
	refused       refusal
}

func (c *collection) validate() (err error) {
	if c.first, err = c.server.address(c.Path); err != nil {
		return err
	}
	p := c.Paging
	styles := slices.DeleteFunc([]string{p.Next, p.CursorParam, p.PageParam, p.OffsetParam}, func(s string) bool { return s == "" })
	switch {
	case len(styles) > 1 || p.None && len(styles) > 0:
		return errors.New("it has several ways of paging; keep one of next link, cursor, page and offset")
	case p.Cursor != "" && p.CursorParam == "":
		return errors.New("its cursor has no query parameter; name the one that takes it")
	case p.CursorParam != "" && p.Cursor == "" && len(c.Key) != 1:
		return errors.New("its cursor has no value; say where the response holds it, or give a key of one column")
	case c.RecordPath == "":
		return nil
	case len(c.Key) == 0:
		return errors.New("a path for one record needs a key; name the key's columns")
	}
	rest := c.RecordPath
	for _, column := range c.Key {
		if !strings.Contains(rest, "{"+column+"}") {
			return fmt.Errorf("the path for one record lacks {%s}; it must hold every column of the key", column)
		}
		rest = strings.ReplaceAll(rest, "{"+column+"}", "x")
	}
	if strings.ContainsAny(rest, "{}") {
		return errors.New("the path for one record has a {name} that is not a column of the key; remove it")
	}
	_, err = c.server.address(rest)
	return err
}

// candidates returns at least the records that match.
func (c *collection) candidates(ctx context.Context, where []oracle.Term) ([]oracle.Record, error) {
	// Only text and integers have one spelling that the server is sure to share.
	exact := map[string]oracle.Term{}
	for _, term := range where {
		text, ok := oracle.Canonical(term.Kind, oracle.Cell{Text: term.Text})
		if ok && text != "" && (term.Kind == oracle.Text || term.Kind == oracle.Integer) {
			term.Text = text
			exact[term.Column] = term
		}
	}
	start := c.first
	for _, term := range where {
		if param, value := c.Filter[term.Column], exact[term.Column].Text; param != "" && value != "" {
			start = withParam(start, param, value)
		}
	}
	// A filter comes first because it can show a key that is held twice.
	if start == c.first {
		if path, ok := c.recordPath(exact); ok {
			return c.one(ctx, path)
		}
	}
	return c.list(ctx, start)
}

func (c *collection) recordPath(exact map[string]oracle.Term) (string, bool) {
	path := c.RecordPath
	for _, column := range c.Key {
		// Servers and proxies disagree on slashes and dots, however they are escaped.
		value := exact[column].Text
		if strings.Trim(value, ".") == "" || strings.ContainsAny(value, `/\`) {
			return "", false
		}
		path = strings.ReplaceAll(path, "{"+column+"}", strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
	}
	return path, path != ""
}

func (c *collection) one(ctx context.Context, path string) ([]oracle.Record, error) {
	address, err := c.server.address(path)
	if err != nil {
		return nil, err
	}
	answer, err := c.server.get(ctx, address)
	if errors.Is(err, errNotFound) {
		// A proxy with nothing behind it says 404 too. Believe it only of a
		// server that can list the collection.
		_, err = c.page(ctx, c.first, c.newTally())
		return nil, err
	} else if err != nil {
		return nil, err
	}
	if c.Record != "" {
		err = answer.failure()
	}
	var record oracle.Record
	if err == nil {
		record, err = c.record(answer.at(c.Record), c.newTally())
	}
	if err != nil {
		return nil, requestError(address, err)
	}
	return []oracle.Record{record}, nil
}

func (c *collection) newTally() *tally { return &tally{server: c.server} }

func (c *collection) record(value any, t *tally) (oracle.Record, error) {
	record, err := flatten(value, t)
	if err != nil {
		return nil, err
	}
	for _, column := range c.Key {
		if !slices.ContainsFunc(record, func(cell oracle.Cell) bool { return cell.Column == column }) {
			return nil, fmt.Errorf("a record lacks its key %q; check the collection's key, and that the answer is not an error", column)
		}
	}
	return record, nil
}
