package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A style is what a number format says about the meaning of a cell.
type style struct {
	date     bool
	currency string
	// mask is a format such as 000000 or 000-0000, which restores leading zeros.
	mask string
}

func (w *Workbook) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	if err := w.unmarshal(part, &sheet); err != nil {
		return err
	}
	custom := map[int]style{}
	for _, f := range sheet.Formats {
		custom[f.ID] = readStyle(f.Code)
	}
	for _, c := range sheet.Cells {
		s, ok := custom[c.ID]
		if id := c.ID; !ok {
			// The built-in date and time formats of ECMA-376, part 1, 18.8.30.
			s.date = 14 <= id && id <= 22 || 27 <= id && id <= 36 || 45 <= id && id <= 47 || 50 <= id && id <= 58
		}
		w.styles = append(w.styles, s)
	}
	return nil
}

var (
	formatLiteral = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[_*].|(?:\\.)+|\p{Sc}`)
	splitSecond   = regexp.MustCompile(`[sS][.,]0+`)
	bareCurrency  = regexp.MustCompile(`[A-Z]{3}`)
	digitMask     = regexp.MustCompile(`^0[0 -]*0$`)
)

func readStyle(code string) style {
	var s style
	if mask := strings.NewReplacer(`\`, "", `"`, "").Replace(code); digitMask.MatchString(mask) {
		s.mask = mask
	}
	bare := formatLiteral.ReplaceAllStringFunc(code, func(literal string) string {
		if tagged, ok := strings.CutPrefix(literal, "[$"); ok {
			literal, _, _ = strings.Cut(strings.TrimSuffix(tagged, "]"), "-")
		}
		if sign := strings.Trim(strings.ReplaceAll(literal, `\`, ""), "\" \u00a0()-"); s.currency == "" && IsCurrency(sign) {
			s.currency = sign
		}
		return ""
	})
	s.date = strings.ContainsAny(bare, "ymdhsYMDHS") && !strings.ContainsAny(splitSecond.ReplaceAllString(bare, ""), "#?0")
	if code := bareCurrency.FindString(bare); !s.date && s.currency == "" && IsCurrency(code) {
		s.currency = code
	}
	return s
}

func (w *Workbook) value(c storedCell, text string) (Cell, error) {
	// Libraries that cannot calculate, such as XlsxWriter, store 0 for every formula.
	if c.formula && (!c.hasValue || text == "" && c.kind != "str" || w.uncalculated && (text == "0" || text == "0.0")) {
		return Cell{Problem: "the formula has no stored result; open the workbook in a spreadsheet program and save it"}, nil
	}
	if text == "" {
		return Cell{}, nil
	}
	switch c.kind {
	case "s":
		i, err := strconv.Atoi(text)
		if err != nil || i < 0 || i >= len(w.strings) {
			return Cell{}, fmt.Errorf("shared string %s is missing", Quote(text))
		}
		return Cell{Text: w.strings[i]}, nil
	case "str", "inlineStr":
		return Cell{Text: unescape(text)}, nil
	case "b":
		return Cell{Text: strconv.FormatBool(text == "1" || text == "true"), Kind: Bool}, nil
	case "d":
		return Cell{Text: atMidnight.ReplaceAllString(text, ""), Kind: Date}, nil
	case "e":
		return Cell{Text: text, Problem: fmt.Sprintf("the cell shows the error %s; correct its formula", Quote(text))}, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
		return Cell{Text: text, Problem: fmt.Sprintf("%s is stored as a number but is not one; type it again", Quote(text))}, nil
	}
	var s style
	if i, _ := strconv.Atoi(c.style); 0 <= i && i < len(w.styles) {
		s = w.styles[i]
	}
	if s.date {
		return w.dateCell(number, text), nil
	}
	return numberCell(number, text, s), nil
}

func (w *Workbook) dateCell(serial float64, stored string) Cell {
	// Serial 60 is 29 February 1900, which never was; programs disagree on the days before.
	epoch, first := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC), 61.0
	if w.date1904 {
		epoch, first = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC), 1
	}
	const secondsADay, lastSerial = 86400, 2958465
	t := time.Unix(epoch.Unix()+int64(math.Round(serial*secondsADay)), 0).UTC()
	switch {
	case 0 <= serial && serial < 1:
		return Cell{Text: t.Format(time.TimeOnly), Kind: Date}
	case serial < first || serial > lastSerial:
		return Cell{Text: stored, Problem: fmt.Sprintf("%s is formatted as a date but is not one; correct the cell's format", stored)}
	}
	return Cell{Text: strings.TrimSuffix(t.Format("2006-01-02T15:04:05"), "T00:00:00"), Kind: Date}
}

// numberCell keeps the 15 digits that a spreadsheet keeps, which drops binary
// noise such as that of 0.30000000000000004.
func numberCell(number float64, stored string, s style) Cell {
	c := Cell{Text: stored, Kind: Number, Currency: s.currency}
	if math.Abs(number) < 1e15 {
		kept, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'e', 14, 64), 64)
		c.Text = strconv.FormatFloat(kept, 'f', -1, 64)
		if math.Abs(number) >= 1e13 && kept != number {
			c.Text, c.Problem = stored, lostDigits(stored)
		}
	} else if !wroteEveryDigit(strings.TrimPrefix(stored, "-"), math.Abs(number)) {
		c.Text, c.Problem = strconv.FormatFloat(number, 'f', -1, 64), lostDigits(stored)
	}
	if s.mask != "" && allDigits(c.Text) {
		c.Text = applyMask(c.Text, s.mask)
		if !allDigits(c.Text) {
			c.Kind = Written
		}
	}
	return c
}

func lostDigits(stored string) string {
	return fmt.Sprintf("%s has more digits than a spreadsheet keeps of a number, so the last may be wrong; format the column as text and enter it again", stored)
}

// wroteEveryDigit reports whether a long whole number cannot have passed through
// a float on its way into the file, as when a program wrote it.
func wroteEveryDigit(stored string, number float64) bool {
	significant := len(strings.TrimRight(stored, "0"))
	if number < 1<<53 {
		return allDigits(stored) && significant > 15
	}
	return allDigits(stored) && significant > 17 && stored != strconv.FormatFloat(number, 'f', 0, 64)
}

func applyMask(digits, mask string) string {
	out := []byte(mask)
	for i := len(out) - 1; i >= 0 && digits != ""; i-- {
		if out[i] == '0' {
			out[i], digits = digits[len(digits)-1], digits[:len(digits)-1]
		}
	}
	return digits + string(out)
}
