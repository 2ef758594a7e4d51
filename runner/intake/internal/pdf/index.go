package pdf

import (
	"bytes"
	"errors"
	"regexp"
)

var errIndex = errors.New("its index of objects is malformed")

// readIndex follows the cross-reference sections from the newest to the oldest.
func (f *File) readIndex() error {
	l := f.lexerAt(max(bytes.LastIndex(f.data, []byte("startxref")), 0))
	l.take("startxref")
	offset, ok := l.integer()
	if !ok || offset == 0 {
		return errIndex
	}
	seen := map[int]bool{}
	for offset != 0 && !seen[offset] {
		seen[offset] = true
		trailer, err := f.readSection(f.lexerAt(offset))
		if err != nil {
			return err
		}
		if f.trailer == nil {
			f.trailer = trailer
		}
		offset = f.count(trailer["Prev"])
	}
	for ref, p := range f.places {
		if p.offset == 0 {
			continue
		}
		l := f.lexerAt(p.offset)
		l.data = l.data[:min(l.at+64, len(l.data))]
		if found, _, ok := l.objectHeader(); !ok || found != ref {
			return errIndex
		}
	}
	clear(f.objects)
	return nil
}

func (f *File) note(ref reference, p place) {
	if _, newer := f.places[ref]; !newer {
		f.places[ref] = p
	}
}

func (f *File) readSection(l *lexer) (dict, error) {
	if !l.take("xref") {
		return f.readIndexStream(l)
	}
	var free []reference
	for !l.take("trailer") {
		first, _ := l.integer()
		count, ok := l.integer()
		if !ok || f.budget.spendSteps(1+min(count, len(f.data)/10)) != nil {
			return nil, errIndex
		}
		for i := range count {
			offset, _ := l.integer()
			l.integer()
			switch {
			case l.take("n"):
				f.note(reference(first+i), place{offset: offset})
			case l.take("f"):
				free = append(free, reference(first+i))
			default:
				return nil, errIndex
			}
		}
	}
	o, err := l.next()
	trailer, _ := o.(dict)
	// A hybrid file lists as free what its index stream has.
	if hybrid := f.count(trailer["XRefStm"]); err == nil && hybrid != 0 {
		_, err = f.readIndexStream(f.lexerAt(hybrid))
	}
	for _, ref := range free {
		f.note(ref, place{})
	}
	return trailer, err
}

func (f *File) readIndexStream(l *lexer) (dict, error) {
	_, o, err := f.indirect(l)
	s, _ := o.(stream)
	widths := f.list(s.dict["W"])
	if err != nil || len(widths) != 3 {
		return nil, errIndex
	}
	data := f.decode(s)
	ranges := f.list(s.dict["Index"])
	if ranges == nil {
		ranges = array{0.0, s.dict["Size"]}
	}
	for ; len(ranges) >= 2; ranges = ranges[2:] {
		for i := range f.count(ranges[1]) {
			fields := [3]int{1, 0, 0}
			for j, w := range widths {
				width := f.count(w)
				if width > min(len(data), 8) || f.budget.spendSteps(1) != nil {
					return nil, errIndex
				}
				if width > 0 {
					fields[j], data = max(bigEndian(string(data[:width])), 0), data[width:]
				}
			}
			var p place
			switch fields[0] {
			case 1:
				p.offset = fields[1]
			case 2:
				p.pack = reference(fields[1])
			}
			f.note(reference(f.count(ranges[0])+i), p)
		}
	}
	return s.dict, nil
}

func bigEndian(b string) int {
	n := 0
	for i := range len(b) {
		n = n<<8 | int(b[i])
	}
	return n
}

var landmark = regexp.MustCompile(`\d{1,9}\s+\d{1,5}\s+obj|trailer`)

// rebuildIndex reads the file from its start, as viewers do when the index is
// wrong. A later object replaces an earlier one.
func (f *File) rebuildIndex() error {
	f.trailer = dict{}
	for at := 0; f.err == nil; {
		found := landmark.FindIndex(f.data[at:])
		if found == nil {
			break
		}
		l := f.lexerAt(at + found[0])
		var o object
		var err error
		if l.take("trailer") {
			o, err = l.next()
		} else {
			var ref reference
			ref, o, err = f.indirect(l)
			f.places[ref] = place{offset: at + found[0]}
			if f.dict(o)["Type"] == name("ObjStm") {
				delete(f.objects, ref)
				delete(f.packs, ref)
				for packed := range f.unpack(ref) {
					f.places[packed] = place{pack: ref}
				}
			}
		}
		if err != nil {
			return err
		}
		if d := f.dict(o); d["Root"] != nil {
			f.trailer = d
		}
		at = l.at
	}
	clear(f.objects)
	return f.err
}
