package table

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/shopspring/decimal"
	"golang.org/x/text/currency"
	"golang.org/x/text/width"
)

// ReadNumber returns what text means with a decimal point and with a decimal
// comma, and the currency sign or code beside it.
func ReadNumber(text string) (r Readings, sign string) {
	if len(text) > 100 {
		return r, ""
	}
	text, noCents := withZeroForDash(plainCharacters(text))
	body, sign, negative, ok := undress(text)
	if !ok {
		return r, ""
	}
	r = Readings{readDigits(body, '.', ','), readDigits(body, ',', '.')}
	for i := range r {
		if noCents {
			r[i] = strings.TrimSuffix(r[i], ".0")
		}
		if negative && r[i] != "" {
			r[i] = "-" + r[i]
		}
	}
	return r, sign
}

var dashForCents = regexp.MustCompile(`^([^—]*\d[.,])(?:--?|—)([^\d-]*)$`)

// withZeroForDash turns 120,- into 120,0. That dash stands for no cents, and is no minus.
func withZeroForDash(text string) (_ string, changed bool) {
	if !strings.Contains(text, ",-") && !strings.Contains(text, ".-") && !strings.Contains(text, "—") {
		return text, false
	}
	filled := dashForCents.ReplaceAllString(text, "${1}0${2}")
	return filled, filled != text
}

// ReadAmount is [ReadNumber] for a whole cell, in which a currency and a dash are the accounting format's zero.
func ReadAmount(text string) (r Readings, sign string) {
	if r, sign = ReadNumber(text); r.Valid() || len(text) > 100 || !strings.ContainsAny(text, "-–−") {
		return r, sign
	}
	before, after, dash := strings.Cut(plainCharacters(text), "-")
	if sign = strings.TrimSpace(before + after); dash && (before == "" || after == "") && IsCurrency(sign) {
		return Readings{"0", "0"}, sign
	}
	return Readings{}, ""
}

// A soft hyphen shows as a minus sign in some programs and not at all in others.
const softHyphen = '\u00ad'

// plainCharacters replaces typographic digits, spaces, dashes and apostrophes.
func plainCharacters(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		text = strings.Map(func(r rune) rune {
			switch {
			case r == '−' || '\u2010' <= r && r <= '–':
				return '-'
			case r == '’':
				return '\''
			case unicode.IsSpace(r):
				return ' '
			case unicode.Is(unicode.Cf, r) && r != softHyphen:
				return -1
			}
			return r
		}, width.Fold.String(text))
	}
	return strings.TrimSpace(text)
}

// undress takes the sign, brackets and currency from around the digits.
func undress(text string) (body, sign string, negative, ok bool) {
	first := strings.IndexAny(text, "0123456789")
	if first < 0 {
		return "", "", false, false
	}
	last := strings.LastIndexAny(text, "0123456789")
	// A mark before the first digit starts a fraction, unless it ends "Fr." or the like.
	if first > 0 && (text[first-1] == '.' || text[first-1] == ',') && !IsCurrency(strings.Trim(text[:first], "+-( ")) {
		first--
	}
	before, body, after := text[:first], text[first:last+1], text[last+1:]
	if before == "" && after == "" {
		return body, "", false, true
	}
	around := before + after
	brackets := strings.Count(before, "(")
	minus := strings.Count(around, "-")
	if strings.Count(after, ")") != brackets || strings.Contains(before, ")") || strings.Contains(after, "(") ||
		brackets+minus+strings.Count(around, "+") > 1 {
		return "", "", false, false
	}
	before, after = strings.Trim(before, "+-( "), strings.Trim(after, "+-) ")
	sign = before + after
	if before != "" && after != "" {
		sign = after
		if !slices.Contains(currencies(before), after) {
			return "", "", false, false
		}
	}
	return body, sign, brackets+minus == 1, sign == "" || IsCurrency(sign)
}

// readDigits returns body in plain notation, or "" if it is no number with this mark.
func readDigits(body string, mark, group byte) string {
	if strings.ContainsAny(body, "eE") {
		return readExponent(body, mark)
	}
	whole, fraction, marked := strings.Cut(body, string(mark))
	if marked && !allDigits(fraction) {
		return ""
	}
	if whole == "" {
		whole = "0"
	}
	if !allDigits(whole) {
		separator := whole[strings.IndexFunc(whole, func(r rune) bool { return r < '0' || r > '9' })]
		if separator != group && separator != ' ' && separator != '\'' {
			return ""
		}
		groups := strings.Split(whole, string(separator))
		if whole = strings.Join(groups, ""); !allDigits(whole) || !wellGrouped(groups, separator) {
			return ""
		}
	}
	if marked {
		return whole + "." + fraction
	}
	return whole
}

// wellGrouped accepts groups of three, and the Indian 12,34,567.
func wellGrouped(groups []string, separator byte) bool {
	first, middle, last := groups[0], groups[1:len(groups)-1], groups[len(groups)-1]
	size := 3
	if separator == ',' && len(middle) > 0 && len(middle[0]) == 2 {
		size = 2
	}
	return first != "" && first[0] != '0' && len(first) <= size && len(last) == 3 &&
		!slices.ContainsFunc(middle, func(g string) bool { return len(g) != size })
}

var (
	exponent = regexp.MustCompile(`^\d+(\.\d+)?[eE][+-]?\d{1,2}$`)
	// shortened is how spreadsheets show a number that has more digits than fit:
	// in the General format from 1E+11, and in the Scientific format always.
	shortened = regexp.MustCompile(`^[+-]?(\d([.,]\d+)?[eE]\+|\d[.,]\d+[eE])0?(1[1-9]|[2-9]\d)$`)
	rounded   = regexp.MustCompile(`^\d\.\d\dE\+\d\d$`)
)

// Shortened reports whether text is what a spreadsheet leaves of a long number, such as 1.9143E+18.
func Shortened(text string) bool {
	return len(text) > 4 && isDigit(text[len(text)-1]) && strings.ContainsAny(text, "eE") && shortened.MatchString(text)
}

func readExponent(body string, mark byte) string {
	if mark == ',' {
		if strings.Contains(body, ".") {
			return ""
		}
		body = strings.Replace(body, ",", ".", 1)
	}
	if !exponent.MatchString(body) || Shortened(body) || rounded.MatchString(body) {
		return ""
	}
	return decimal.RequireFromString(body).String()
}

// currencies returns the codes that a sign can stand for, the commonest first.
func currencies(sign string) []string {
	var codes string
	switch sign {
	case "€", "Euro", "euro":
		codes = "EUR"
	case "$":
		codes = "USD CAD AUD NZD SGD HKD MXN ARS CLP COP TWD BRL UYU DOP JMD TTD BBD BSD BMD BZD FJD NAD XCD"
	case "£":
		codes = "GBP GIP FKP SHP EGP"
	case "¥":
		codes = "JPY CNY"
	case "kr", "kr.", "Kr", "Kr.":
		codes = "SEK NOK DKK ISK"
	case "Rs", "Rs.":
		codes = "INR PKR LKR NPR MUR"
	case "US$":
		codes = "USD"
	case "C$", "CA$":
		codes = "CAD"
	case "A$", "AU$":
		codes = "AUD"
	case "NZ$":
		codes = "NZD"
	case "HK$":
		codes = "HKD"
	case "S$":
		codes = "SGD"
	case "MX$":
		codes = "MXN"
	case "R$":
		codes = "BRL"
	case "Fr.", "SFr.":
		codes = "CHF"
	case "zł":
		codes = "PLN"
	case "Kč":
		codes = "CZK"
	case "Ft":
		codes = "HUF"
	case "円":
		codes = "JPY"
	case "元":
		codes = "CNY"
	case "₹":
		codes = "INR"
	case "₩":
		codes = "KRW"
	case "₽":
		codes = "RUB"
	case "₺":
		codes = "TRY"
	case "₪":
		codes = "ILS"
	case "₴":
		codes = "UAH"
	case "₦":
		codes = "NGN"
	case "₱":
		codes = "PHP"
	case "₫":
		codes = "VND"
	case "฿":
		codes = "THB"
	default:
		if len(sign) != 3 || sign != strings.ToUpper(sign) {
			return nil
		}
		if _, err := currency.ParseISO(sign); err == nil {
			codes = sign
		}
	}
	return strings.Fields(codes)
}

// IsCurrency reports whether sign is a currency's sign or ISO 4217 code.
func IsCurrency(sign string) bool { return len(currencies(sign)) > 0 }

// StandsFor reports whether sign can mean the currency with this code.
func StandsFor(sign, code string) bool {
	return slices.Contains(currencies(sign), strings.ToUpper(code))
}

// SameCurrency reports whether two signs, such as € and EUR, usually mean the same.
func SameCurrency(a, b string) bool {
	return a == b || IsCurrency(a) && IsCurrency(b) && currencies(a)[0] == currencies(b)[0]
}
