package pdf

import (
	"cmp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An Attachment is a file embedded in a PDF.
type Attachment struct {
	Name string
	Data []byte
}

// Attachments returns the document's embedded files whose names are wanted.
func (f *File) Attachments(wanted func(name string) bool) ([]Attachment, error) {
	specs := append(array{}, f.list(f.catalog()["AF"])...)
	f.descend(f.dict(f.catalog()["Names"])["EmbeddedFiles"], nil, 0, func(node, _ dict) {
		for i, entry := range f.list(node["Names"]) {
			if i%2 == 1 {
				specs = append(specs, entry)
			}
		}
	})
	var found []Attachment
	seen := map[reference]bool{}
	for _, o := range specs {
		spec := f.dict(o)
		label := cmp.Or(as[string](f, spec["UF"]), as[string](f, spec["F"]))
		if f.fail(f.budget.spendBytes(len(label))); f.err != nil {
			break
		}
		label = textString(label)
		for _, key := range []name{"UF", "F"} {
			ref, ok := f.dict(spec["EF"])[key].(reference)
			if ok && !seen[ref] && wanted(label) {
				seen[ref] = true
				found = append(found, Attachment{label, f.decode(as[stream](f, ref))})
			}
		}
	}
	return found, f.err
}

// descend visits the leaves of a tree of Kids, with the resources that they inherit.
func (f *File) descend(o object, resources dict, depth int, visit func(leaf, resources dict)) {
	node := f.dict(o)
	if f.fail(f.budget.spendSteps(1 + len(f.list(node["Names"])))); depth > maxDepth {
		f.fail(errTooDeep)
	}
	if node == nil || f.err != nil {
		return
	}
	if own := f.dict(node["Resources"]); own != nil {
		resources = own
	}
	if node["Kids"] == nil {
		visit(node, resources)
	}
	for _, kid := range f.list(node["Kids"]) {
		f.descend(kid, resources, depth+1, visit)
	}
}

// textString decodes a string that is meant for people, outside any font.
func textString(s string) string {
	if rest, ok := strings.CutPrefix(s, "\xfe\xff"); ok {
		return fromUTF16(rest)
	}
	if rest, ok := strings.CutPrefix(s, "\ufeff"); ok && utf8.ValidString(rest) {
		return rest
	}
	runes := make([]rune, len(s))
	for i := range len(s) {
		// PDFDocEncoding is Latin-1 outside this range.
		if runes[i] = rune(s[i]); 0x7f <= s[i] && s[i] <= 0xa0 {
			runes[i] = Unknown
		}
	}
	return string(runes)
}

func fromUTF16(s string) string {
	if len(s)%2 == 1 {
		s = "\x00" + s
	}
	units := make([]uint16, len(s)/2)
	for i := range units {
		units[i] = uint16(s[2*i])<<8 | uint16(s[2*i+1])
	}
	return string(utf16.Decode(units))
}
