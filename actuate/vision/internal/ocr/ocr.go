// Package ocr reads single lines of screen text with Tesseract.
//
// Starting Tesseract costs as much as reading ten lines, so an [Engine] keeps it
// running, and never reads the same pixels twice.
package ocr

import (
	"context"
	"crypto/sha256"
	"errors"
	"image"
	"runtime"
	"slices"
	"sync"
)

// ErrMissing says that Tesseract is not installed.
var ErrMissing = errors.New("reading the screen needs tesseract on PATH; on Debian or Ubuntu: apt install tesseract-ocr tesseract-ocr-eng")

// A Size is the height in pixels to which a line is enlarged. A line that is
// misread at one size is seldom misread at the others.
type Size int

// The sizes to try, in order.
const (
	Usual Size = 32
	Small Size = 24
	Large Size = 46
)

const cacheLimit = 8192

// An Engine is safe for concurrent use. Its processes end with Close, and also
// when this process dies, since their input then closes.
type Engine struct {
	languages string

	mu      sync.Mutex
	workers []*worker
	cache   map[[sha256.Size]byte]string
}

// New returns an engine for Tesseract's languages, such as eng+deu. It starts nothing.
func New(languages string) *Engine {
	return &Engine{
		languages: languages,
		workers:   make([]*worker, min(4, runtime.GOMAXPROCS(0))),
		cache:     map[[sha256.Size]byte]string{},
	}
}

// Start lets Tesseract load while the caller does something else.
func (e *Engine) Start() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.start()
}

func (e *Engine) start() (err error) {
	for i := range e.workers {
		if e.workers[i] == nil {
			if e.workers[i], err = startWorker(e.languages); err != nil {
				return err
			}
		}
	}
	return nil
}

// Read returns the text of each line, with single spaces between its words.
func (e *Engine) Read(ctx context.Context, lines []*image.Gray, size Size) ([]string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.cache) > cacheLimit {
		clear(e.cache)
	}
	keys := make([][sha256.Size]byte, len(lines))
	var unread []unreadLine
	for i, line := range lines {
		keys[i] = fingerprint(line, size)
		_, known := e.cache[keys[i]]
		if !known && !slices.Contains(keys[:i], keys[i]) {
			unread = append(unread, unreadLine{key: keys[i], line: line})
		}
	}
	if err := e.readAll(ctx, unread, size); err != nil {
		return nil, err
	}
	texts := make([]string, len(lines))
	for i, key := range keys {
		texts[i] = e.cache[key]
	}
	return texts, nil
}

type unreadLine struct {
	key  [sha256.Size]byte
	line *image.Gray
}

// readAll shares the lines out by width, which is what reading costs.
func (e *Engine) readAll(ctx context.Context, lines []unreadLine, size Size) error {
	if len(lines) == 0 {
		return nil
	}
	if err := e.start(); err != nil {
		return err
	}
	slices.SortFunc(lines, func(a, b unreadLine) int { return b.line.Rect.Dx() - a.line.Rect.Dx() })
	shares, loads := make([][]unreadLine, len(e.workers)), make([]int, len(e.workers))
	for _, j := range lines {
		least := slices.Index(loads, slices.Min(loads))
		shares[least] = append(shares[least], j)
		loads[least] += j.line.Rect.Dx()
	}
	texts, errs := make([][]string, len(shares)), make([]error, len(shares))
	var group sync.WaitGroup
	for i, share := range shares {
		group.Go(func() {
			pages := make([][]byte, len(share))
			for k, j := range share {
				if line := ink(j.line); line != nil {
					pages[k] = page(line, int(size))
				}
			}
			if texts[i], errs[i] = e.workers[i].read(ctx, pages); errs[i] != nil {
				e.workers[i] = nil
			}
		})
	}
	group.Wait()
	for i, share := range shares {
		if errs[i] != nil {
			return errs[i]
		}
		for k, j := range share {
			e.cache[j.key] = texts[i][k]
		}
	}
	return nil
}

func fingerprint(line *image.Gray, size Size) [sha256.Size]byte {
	width := line.Rect.Dx()
	data := []byte{byte(size), byte(width), byte(width >> 8)}
	for y := range line.Rect.Dy() {
		data = append(data, line.Pix[y*line.Stride:][:width]...)
	}
	return sha256.Sum256(data)
}

// Close stops Tesseract. A later Read starts it again.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, w := range e.workers {
		if w != nil {
			w.stop()
			e.workers[i] = nil
		}
	}
}
