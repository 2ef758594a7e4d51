package table

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	atMidnight  = regexp.MustCompile(`(?i)[T ](0?0:00(:00(\.0+)?)?(Z|[+-]00:?00)?|12:00(:00)? ?AM)$`)
	numericDate = regexp.MustCompile(`^(\d{1,4})(?:/(\d\d?)/|-(\d\d?)-|\. ?(\d\d?)\. ?)(\d{1,4})\.?$`)
	dayFirst    = regexp.MustCompile(`^(\d\d?)(?:st|nd|rd|th|er|\.?[º°]|\.)?(?: de | of |[ /-])?` +
		`(\pL+)\.?,?(?: del? |[ /-])?(\d{4}|\d\d)(?: ?r\.)?$`)
	// The Romance abbreviations are left out, because their mar is also March.
	weekday = regexp.MustCompile(`(?i)^(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun|` +
		`(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch|mo|di|mi|do|fr|sa|so|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche)\.?,? +`)
	yearFirst  = regexp.MustCompile(`^(\d{4})\.?[ /-](\pL+)\.?[ /-](\d\d?)\.?$`)
	monthFirst = regexp.MustCompile(`^(\pL+)\.?[ /-](\d\d?)(?:st|nd|rd|th)?(?:, ?|[ /-])(\d{4})$`)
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
	text = atMidnight.ReplaceAllString(plainCharacters(Compose(text)), "")
	if text != "" && !isDigit(text[0]) {
		text = weekday.ReplaceAllString(text, "")
	}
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
	} else if m := yearFirst.FindStringSubmatch(text); m != nil {
		date = isoDate(m[1], month(m[2]), m[3], order)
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

var (
	zeroDate = regexp.MustCompile(`^(00[./-]00[./-]00(00)?|0000[./-]00[./-]00|00000000)([T ]00:00(:00)?)?$`)
	stamp    = regexp.MustCompile(`(?i)^(.*?\d\.?)(?:T|,? +|,? (?:at|um|à|-) )(\d\d?):([0-5]\d)(?::(?:[0-5]\d|60)(?:[.,:]\d+)?)?` +
		`(?: ?([AP])\.?M\.?| Uhr)? ?(Z|[A-Z]{2,5}|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?$`)
	offset = regexp.MustCompile(`^(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?)$`)
)

// IsZeroDate reports whether text is 00.00.0000 or the like, which SAP and MySQL write for no date.
func IsZeroDate(text string) bool { return strings.HasPrefix(text, "00") && zeroDate.MatchString(text) }

// A Clock is what follows the date in a time stamp.
type Clock struct {
	SinceMidnight time.Duration
	// Zone is empty if the stamp states none.
	Zone string
}

// CutClock splits a time stamp into its date, in whatever notation, and the rest.
func CutClock(text string) (date string, c Clock, ok bool) {
	if len(text) > 100 || !strings.Contains(text, ":") {
		return text, c, false
	}
	m := stamp.FindStringSubmatch(plainCharacters(text))
	if m == nil {
		return text, c, false
	}
	hour, _ := strconv.Atoi(m[2])
	minute, _ := strconv.Atoi(m[3])
	if hour > 23 || m[4] != "" && hour > 12 {
		return text, c, false
	}
	if m[4] != "" {
		hour %= 12
	}
	if strings.EqualFold(m[4], "P") {
		hour += 12
	}
	return m[1], Clock{time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute, strings.ToUpper(m[5])}, true
}

// DateIn returns the date that it is in a place when it is this time on the stamp's date, which is in plain notation.
// It fails for a zone that is a name: IST and CST each stand for several.
func (c Clock) DateIn(place *time.Location, date string) (string, bool) {
	day, err := time.Parse(time.DateOnly, date)
	m := offset.FindStringSubmatch(c.Zone)
	if err != nil || m == nil {
		return "", false
	}
	hours, _ := strconv.Atoi(m[2])
	minutes, _ := strconv.Atoi(m[3])
	ahead := time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
	if m[1] == "-" {
		ahead = -ahead
	}
	return day.Add(c.SinceMidnight - ahead).In(place).Format(time.DateOnly), true
}
