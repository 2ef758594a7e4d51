package table

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	atMidnight  = regexp.MustCompile(`(?i)[T ](0?0:00(:00(\.0+)?)?(Z|[+-]00:?00)?|12:00(:00)? ?AM)$`)
	numericDate = regexp.MustCompile(`^(\d{1,4})(?:/(\d\d?)/|-(\d\d?)-|\. ?(\d\d?)\. ?)(\d{1,4})\.?$`)
	dayFirst    = regexp.MustCompile(`^(\d\d?)(?:st|nd|rd|th|er|\.)?[ -]?(\pL+)\.?,?[ -]?(\d{4}|\d\d)$`)
	monthFirst  = regexp.MustCompile(`^(\pL+)\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})$`)
)

// ReadDate returns what text means with the day first and with the month first.
// A two-digit year could stand at either end, so it is read only when order is
// given, and then as a year from 1969 to 2068.
func ReadDate(text, order string) Readings {
	if len(text) < 6 || len(text) > 50 {
		return Readings{}
	}
	if _, err := time.Parse(time.DateOnly, text); err == nil {
		return Readings{text, text}
	}
	text = atMidnight.ReplaceAllString(plainCharacters(text), "")
	var date string
	if m := numericDate.FindStringSubmatch(text); m != nil {
		a, b, c := m[1], m[2]+m[3]+m[4], m[5]
		if len(a) <= 2 && order != "ymd" {
			return Readings{isoDate(c, b, a, order), isoDate(c, a, b, order)}
		}
		date = isoDate(a, b, c, order)
	} else if m := dayFirst.FindStringSubmatch(text); m != nil && (order != "ymd" || len(m[3]) == 4) {
		date = isoDate(m[3], month(m[2]), m[1], order)
	} else if m := monthFirst.FindStringSubmatch(text); m != nil {
		date = isoDate(m[3], month(m[1]), m[2], order)
	} else if len(text) == 8 && allDigits(text) {
		// 20260403 is no date with the year last, since no year is 0403.
		if strings.HasPrefix(text, "19") || strings.HasPrefix(text, "20") {
			date = isoDate(text[:4], text[4:6], text[6:], order)
		}
		if date == "" && (order == "dmy" || order == "mdy") {
			return Readings{isoDate(text[4:], text[2:4], text[:2], order), isoDate(text[4:], text[:2], text[2:4], order)}
		}
	}
	return Readings{date, date}
}

func isoDate(year, month, day, order string) string {
	layout := "2006-1-2"
	if len(year) == 2 && order != "" {
		layout = "06-1-2"
	}
	t, err := time.Parse(layout, year+"-"+month+"-"+day)
	if err != nil || t.Year() < 1583 {
		return ""
	}
	return t.Format(time.DateOnly)
}

// month knows English, German and French names, in full and shortened.
func month(name string) string {
	name = strings.ToLower(name)
	for i, names := range [...]string{
		"jan january januar jänner janv janvier", "feb february februar févr février", "mar march mär mrz märz mars",
		"apr april avr avril", "may mai", "jun june juni juin", "jul july juli juil juillet", "aug august août",
		"sep sept september septembre", "oct october okt oktober octobre", "nov november novembre",
		"dec december dez dezember déc décembre",
	} {
		if slices.Contains(strings.Fields(names), name) {
			return strconv.Itoa(i + 1)
		}
	}
	return ""
}
