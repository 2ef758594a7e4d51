// Package pdf reads the attachments and the text of a PDF (ISO 32000).
//
// Invoices come from strangers, so all work on a file is bounded. A character
// that the file does not map to Unicode is given as [Unknown], never guessed.
package pdf

import (
	"bytes"
	"errors"
	"fmt"
)

// Limits on one file, far above what invoices need.
const (
	maxDepth = 64
	maxSteps = 10_000_000
	maxBytes = 256 << 20
	// The standard allows a name 127 bytes.
	maxNameBytes = 1024
)

var (
	// ErrEncrypted is returned for a file that needs a password or a certificate to open.
	ErrEncrypted = errors.New("the PDF is encrypted, and needs a password")

	errTooDeep = fmt.Errorf("it nests deeper than the limit of %d", maxDepth)
	errTooBig  = fmt.Errorf("it expands past the limit of %d MB or %d objects and characters", maxBytes>>20, maxSteps)
)

type budget struct{ steps, bytes int }

func (b *budget) spendSteps(n int) error {
	if b.steps += n; b.steps > maxSteps {
		return errTooBig
	}
	return nil
}

func (b *budget) spendBytes(n int) error {
	if b.bytes += n; b.bytes > maxBytes {
		return errTooBig
	}
	return nil
}

// A File is an open PDF. It is not safe for concurrent use.
type File struct {
	data    []byte
	budget  budget
	trailer dict
	places  map[reference]place
	objects map[reference]object
	packs   map[reference]map[reference]object
	fonts   map[reference]*font
	// lock is nil unless the file is encrypted.
	lock    *lock
	loading int
	// err is the first failure to load an object, which then reads as null.
	err error
}

// A place is where an object is: at an offset, inside a pack (an object
// stream), or, with neither, nowhere.
type place struct {
	offset int
	pack   reference
}

const header = "%PDF-"

// Is reports whether data starts as a PDF does. A little may precede the header.
func Is(data []byte) bool { return bytes.Contains(data[:min(len(data), 1024)], []byte(header)) }

// Open reads the file's index of objects.
func Open(data []byte) (*File, error) {
	if !Is(data) {
		return nil, errors.New("it has no PDF header")
	}
	f := &File{data: data[bytes.Index(data, []byte(header)):]}
	// Without its end a file may lack its last revision, and show an older amount.
	end := bytes.LastIndex(f.data, []byte("%%EOF"))
	if end < 0 || bytes.Contains(f.data[end:], []byte(" obj")) {
		return nil, errEnd
	}
	if f.reset(); f.readIndex() != nil || f.err != nil {
		f.reset()
		if err := f.rebuildIndex(); err != nil {
			return nil, err
		}
	}
	if f.trailer["Encrypt"] != nil {
		if err := f.unlock(); err != nil {
			return nil, err
		}
	}
	if f.catalog() == nil {
		return nil, errors.Join(f.err, errors.New("it has no catalog"))
	}
	return f, f.err
}

func (f *File) reset() {
	f.trailer, f.err = nil, nil
	f.places, f.objects = map[reference]place{}, map[reference]object{}
	f.packs, f.fonts = map[reference]map[reference]object{}, map[reference]*font{}
}

func (f *File) catalog() dict { return f.dict(f.trailer["Root"]) }

func (f *File) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *File) resolve(o object) object {
	ref, ok := o.(reference)
	if !ok {
		return o
	}
	if known, ok := f.objects[ref]; ok {
		return known
	}
	if f.loading++; f.loading > maxDepth {
		f.fail(errTooDeep)
	}
	defer func() { f.loading-- }()
	if f.err != nil {
		return nil
	}
	var err error
	switch p := f.places[ref]; {
	case p.pack != 0:
		o = f.unpack(p.pack)[ref]
	case p.offset != 0:
		if _, o, err = f.indirect(f.lexerAt(p.offset)); f.lock != nil {
			_, generation, _ := f.lexerAt(p.offset).objectHeader()
			o = f.decrypt(o, ref, generation)
		}
	default:
		o = nil
	}
	f.fail(err)
	o = f.resolve(o)
	f.objects[ref] = o
	return o
}

func as[T any](f *File, o object) T {
	value, _ := f.resolve(o).(T)
	return value
}

func (f *File) dict(o object) dict {
	if s, ok := f.resolve(o).(stream); ok {
		return s.dict
	}
	return as[dict](f, o)
}

func (f *File) number(o object) float64 { return as[float64](f, o) }
func (f *File) name(o object) name      { return as[name](f, o) }

// count reads a size or an offset, and keeps it within what a slice can have.
func (f *File) count(o object) int { return int(max(0, min(f.number(o), 1<<30))) }

// list also takes a single object where an array may stand.
func (f *File) list(o object) array {
	switch v := f.resolve(o).(type) {
	case nil:
		return nil
	case array:
		return v
	}
	return array{o}
}

func (f *File) lexerAt(offset int) *lexer {
	return &lexer{data: f.data, at: min(offset, len(f.data)), budget: &f.budget, references: true}
}

// objectHeader reads "12 0 obj".
func (l *lexer) objectHeader() (ref reference, generation int, ok bool) {
	number, ok := l.integer()
	l.skipSpace()
	for l.at < len(l.data) && '0' <= l.data[l.at] && l.data[l.at] <= '9' {
		generation = generation*10 + int(l.data[l.at]-'0')
		l.at++
	}
	return reference(number), generation, ok && l.take("obj")
}

func (f *File) indirect(l *lexer) (reference, object, error) {
	ref, _, ok := l.objectHeader()
	if !ok {
		return 0, nil, fmt.Errorf("an object is missing at byte %d", l.at)
	}
	o, err := l.next()
	d, ok := o.(dict)
	if err != nil || !ok || !l.take("stream") {
		return ref, o, err
	}
	rest := bytes.TrimPrefix(bytes.TrimPrefix(l.data[l.at:], []byte("\r")), []byte("\n"))
	start := len(l.data) - len(rest)
	length := min(f.count(d["Length"]), len(rest))
	l.at = start + length
	ended := l.take("endstream")
	if err := f.budget.spendBytes(l.at - start - length); err != nil {
		return ref, nil, err
	}
	if !ended {
		if length = bytes.Index(rest, []byte("endstream")); length < 0 {
			return ref, nil, errEnd
		}
		l.at, err = start+length, f.budget.spendBytes(length)
	}
	return ref, stream{d, rest[:length]}, err
}

func (f *File) unpack(pack reference) map[reference]object {
	if objects, ok := f.packs[pack]; ok {
		return objects
	}
	objects := map[reference]object{}
	f.packs[pack] = objects
	s := as[stream](f, pack)
	data := f.decode(s)
	index := lexer{data: data}
	for range f.count(s.dict["N"]) {
		number, _ := index.integer()
		offset, ok := index.integer()
		if !ok || offset > len(data) {
			f.fail(errors.New("an object stream is malformed"))
		}
		if f.err != nil {
			break
		}
		body := lexer{data: data, at: min(f.count(s.dict["First"])+offset, len(data)), budget: &f.budget, references: true}
		o, err := body.next()
		f.fail(err)
		objects[reference(number)] = o
	}
	return objects
}
