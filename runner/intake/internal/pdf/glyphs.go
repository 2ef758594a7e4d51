package pdf

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"codeberg.org/go-pdf/fpdf"
	"golang.org/x/text/unicode/norm"
)

// glyphText returns the text for a standard glyph name, or "" if it is not known.
func glyphText(glyph string) string {
	glyph, _, _ = strings.Cut(glyph, ".")
	if len(glyph) == 1 && 'a' <= glyph[0]|0x20 && glyph[0]|0x20 <= 'z' {
		return glyph
	}
	if code, ok := strings.CutPrefix(glyph, "uni"); ok && len(code) == 4 {
		if r, err := strconv.ParseUint(code, 16, 16); err == nil {
			return string(rune(r))
		}
	}
	if text, ok := namedGlyphs()[glyph]; ok {
		return text
	}
	if len(glyph) > 1 {
		if mark, ok := accents()[glyph[1:]]; ok {
			return norm.NFC.String(glyph[:1] + mark)
		}
	}
	return ""
}

func pairs(list string) map[string]string {
	m := map[string]string{"space": " ", "nbspace": " "}
	for pair := range slices.Chunk(strings.Fields(list), 2) {
		m[pair[0]] = pair[1]
	}
	return m
}

var (
	namedGlyphs = sync.OnceValue(func() map[string]string {
		return pairs(`zero 0 one 1 two 2 three 3 four 4 five 5 six 6 seven 7 eight 8 nine 9
			exclam ! quotedbl " numbersign # dollar $ percent % ampersand & quotesingle ' parenleft ( parenright )
			asterisk * plus + comma , hyphen - period . slash / colon : semicolon ; less < equal = greater >
			question ? at @ bracketleft [ backslash \ bracketright ] underscore _ bar | braceleft { braceright }
			minus − endash – emdash — quoteleft ‘ quoteright ’ quotedblleft “ quotedblright ” quotedblbase „ bullet •
			Euro € sterling £ yen ¥ cent ¢ section § degree ° multiply × copyright © registered ® ordmasculine º
			germandbls ß ae æ AE Æ oe œ OE Œ oslash ø Oslash Ø lslash ł Lslash Ł dotlessi ı eth ð Eth Ð thorn þ Thorn Þ
			dcroat đ Dcroat Đ fi fi fl fl ff ff ffi ffi ffl ffl f_i fi f_l fl f_f ff`)
	})
	accents = sync.OnceValue(func() map[string]string {
		return map[string]string{
			"grave": "\u0300", "acute": "\u0301", "circumflex": "\u0302", "tilde": "\u0303", "macron": "\u0304",
			"breve": "\u0306", "dotaccent": "\u0307", "dieresis": "\u0308", "ring": "\u030a", "hungarumlaut": "\u030b",
			"caron": "\u030c", "cedilla": "\u0327", "ogonek": "\u0328",
		}
	})
	// A file need not give the widths of the core fonts, so they come from fpdf.
	coreFonts = [...]func() *[256]float64{
		measure("Helvetica", ""), measure("Helvetica", "B"), measure("Helvetica", ""), measure("Helvetica", "B"),
		measure("Times", ""), measure("Times", "B"), measure("Times", "I"), measure("Times", "BI"),
	}
)

func measure(family, style string) func() *[256]float64 {
	return sync.OnceValue(func() *[256]float64 {
		ruler := fpdf.New("P", "pt", "A4", "")
		ruler.SetFont(family, style, 1)
		var widths [256]float64
		for code := range widths {
			widths[code] = float64(ruler.GetStringSymbolWidth(string([]byte{byte(code)}))) / 1000
		}
		return &widths
	})
}

// coreMetrics returns widths by Windows-1252 code, or nil for Courier, which has one width.
func coreMetrics(face string) *[256]float64 {
	if strings.Contains(face, "Courier") {
		return nil
	}
	variant := 0
	for bit, word := range []string{"Bold", "Italic", "Times"} {
		if strings.Contains(face, word) {
			variant |= 1 << bit
		}
	}
	return coreFonts[variant]()
}
