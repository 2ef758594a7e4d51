package pdf

import (
	"errors"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// Unknown stands for a character that cannot be read exactly.
const Unknown = '\uFFFD'

// A font turns the codes of a string into text and widths.
type font struct {
	codeBytes int
	// opaque says that not even the length of a code is known.
	opaque bool
	// mapped is the font's ToUnicode map, which outranks its encoding.
	mapped      map[int]string
	base        func(code byte) rune
	differences map[int]string

	widths       map[int]float64 // in ems
	defaultWidth float64
	metrics      *[256]float64
}

func (f *File) font(o object) *font {
	ref, shared := o.(reference)
	if known := f.fonts[ref]; shared && known != nil {
		return known
	}
	d := f.dict(o)
	ft := &font{codeBytes: 1, opaque: d == nil, widths: map[int]float64{}}
	if s, ok := f.resolve(d["ToUnicode"]).(stream); ok {
		ft.mapped = f.characterMap(f.decode(s))
	}
	if f.name(d["Subtype"]) == "Type0" {
		f.readCompositeFont(ft, d)
	} else {
		f.readSimpleFont(ft, d)
	}
	if shared {
		f.fonts[ref] = ft
	}
	return ft
}

func (f *File) readCompositeFont(ft *font, d dict) {
	descendants := f.list(d["DescendantFonts"])
	ft.codeBytes, ft.defaultWidth = 2, 1
	if ft.opaque = f.name(d["Encoding"]) != "Identity-H" || len(descendants) != 1; ft.opaque {
		return
	}
	descendant := f.dict(descendants[0])
	if descendant["DW"] != nil {
		ft.defaultWidth = f.number(descendant["DW"]) / 1000
	}
	for w := f.list(descendant["W"]); len(w) >= 2 && f.err == nil; {
		first := f.count(w[0])
		if each, ok := f.resolve(w[1]).(array); ok || len(w) == 2 {
			f.readWidths(ft, first, each, 0.001)
			w = w[2:]
			continue
		}
		last := min(f.count(w[1]), 0xffff)
		f.fail(f.budget.spendSteps(max(last-first, 1)))
		for code := first; code <= last; code++ {
			ft.widths[code] = f.number(w[2]) / 1000
		}
		w = w[3:]
	}
}

func (f *File) readWidths(ft *font, first int, widths array, scale float64) {
	f.fail(f.budget.spendSteps(1 + len(widths)))
	for i, w := range widths {
		ft.widths[first+i] = f.number(w) * scale
	}
}

func (f *File) readSimpleFont(ft *font, d dict) {
	face, descriptor := string(f.name(d["BaseFont"])), f.dict(d["FontDescriptor"])
	drawn := f.name(d["Subtype"]) == "Type3"
	scale := 0.001
	if m := f.list(d["FontMatrix"]); drawn && len(m) > 0 {
		scale = f.number(m[0])
	}
	f.readWidths(ft, f.count(d["FirstChar"]), f.list(d["Widths"]), scale)
	if len(ft.widths) == 0 {
		ft.metrics, ft.defaultWidth = coreMetrics(face), 0.6
	}

	encoding := f.name(d["Encoding"])
	if e := f.dict(d["Encoding"]); e != nil {
		encoding, ft.differences = f.name(e["BaseEncoding"]), map[int]string{}
		code, differences := 0, f.list(e["Differences"])
		f.fail(f.budget.spendSteps(len(differences)))
		for _, entry := range differences {
			if glyph := f.name(entry); glyph != "" {
				ft.differences[code] = glyphText(string(glyph))
				code++
			} else {
				code = f.count(entry)
			}
		}
	}
	embedded := descriptor["FontFile"] != nil || descriptor["FontFile2"] != nil || descriptor["FontFile3"] != nil
	const symbolicFlag = 4
	symbolic := f.count(descriptor["Flags"])&symbolicFlag != 0 && f.name(d["Subtype"]) == "TrueType"
	// A symbolic or drawn font may put any picture at any code, whatever it calls it.
	switch {
	case drawn || symbolic && embedded:
		ft.differences = nil
	case face == "Symbol" || strings.Contains(face, "dings") || strings.Contains(face, "Dingbats"):
	case encoding == "WinAnsiEncoding":
		ft.base = charmap.Windows1252.DecodeByte
	case encoding == "MacRomanEncoding":
		ft.base = macRoman
	case encoding == "StandardEncoding" || encoding == "" && !embedded:
		ft.base = standard
	}
}

func macRoman(code byte) rune {
	if code == 0xdb { // PDF's Mac encoding predates the euro
		return '¤'
	}
	return charmap.Macintosh.DecodeByte(code)
}

func standard(code byte) rune {
	switch {
	case code == '\'':
		return '’'
	case code == '`':
		return '‘'
	case code < 0x7f || code == 0xa3 || code == 0xa5:
		return rune(code)
	}
	return Unknown
}

func (ft *font) glyph(code int) (text string, width float64) {
	text, ok := ft.mapped[code]
	if !ok {
		text, ok = ft.differences[code]
	}
	if !ok && ft.base != nil {
		text = string(ft.base(byte(code)))
	}
	if text = exact(text); ft.opaque || text == "" {
		text = string(Unknown)
	}
	if width, ok = ft.widths[code]; ok {
		return text, width
	}
	if b, ok := charmap.Windows1252.EncodeRune([]rune(text)[0]); ok && ft.metrics != nil {
		return text, ft.metrics[b]
	}
	return text, ft.defaultWidth
}

// exact spells out ligatures, and marks what a font cannot vouch for: private
// characters, and scripts whose glyphs are not drawn in reading order.
//
// Where two characters share a glyph, producers often map it to the rarer: a
// hyphen to the soft hyphen, and an ideograph to a radical.
func exact(text string) string {
	if len(text) == 1 && ' ' <= text[0] && text[0] <= '~' {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		switch {
		case 0xfb00 <= r && r <= 0xfb06, 0x2f00 <= r && r <= 0x2fd5:
			out.WriteString(norm.NFKC.String(string(r)))
		case r == '\u00ad':
			out.WriteByte('-')
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case unicode.In(r, unicode.Cc, unicode.Co), 0x590 <= r && r <= 0xdff, 0x1000 <= r && r <= 0x109f, 0x1780 <= r && r <= 0x17ff,
			0x2e80 <= r && r <= 0x2eff, 0xfb1d <= r && r <= 0xfdff, 0xfe70 <= r && r <= 0xfeff, r == 0xfffe, r == 0xffff:
			out.WriteRune(Unknown)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// characterMap reads a ToUnicode map.
func (f *File) characterMap(data []byte) map[int]string {
	mapped := map[int]string{}
	f.operations(data, func(_ *lexer, operator keyword, operands array) {
		for ; operator == "endbfchar" && len(operands) >= 2; operands = operands[2:] {
			mapped[bigEndian(as[string](f, operands[0]))] = fromUTF16(as[string](f, operands[1]))
		}
		for ; operator == "endbfrange" && len(operands) >= 3 && f.err == nil; operands = operands[3:] {
			first, last := bigEndian(as[string](f, operands[0])), bigEndian(as[string](f, operands[1]))
			if first < 0 || last < first || last > 0xffff {
				continue
			}
			f.fail(f.budget.spendSteps(last - first))
			for i, target := range as[array](f, operands[2]) {
				mapped[first+i] = fromUTF16(as[string](f, target))
			}
			const longestTarget = 512
			target := as[string](f, operands[2])
			if runes := []rune(fromUTF16(target)); len(runes) > 0 && len(target) <= longestTarget && runes[len(runes)-1] != Unknown {
				f.fail(f.budget.spendBytes((last - first) * len(target)))
				for code := first; code <= last; code++ {
					mapped[code] = string(runes)
					runes[len(runes)-1]++
				}
			}
		}
	})
	return mapped
}

// operations calls do for each operator of a page or a character map.
func (f *File) operations(data []byte, do func(l *lexer, operator keyword, operands array)) {
	l := &lexer{data: data, budget: &f.budget}
	var operands array
	for l.skipSpace(); l.at < len(data) && f.err == nil; l.skipSpace() {
		o, err := l.next()
		if errors.Is(err, errEnd) {
			err = errors.New("a stream stops in the middle of a value")
		}
		f.fail(err)
		if operator, ok := o.(keyword); ok {
			do(l, operator, operands)
			operands = operands[:0]
		} else {
			operands = append(operands, o)
		}
	}
}
