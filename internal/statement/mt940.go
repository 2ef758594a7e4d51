package statement

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/internal/table"
)

// An mt940File gathers the statements of a SWIFT MT940 file, a line at a time.
type mt940File struct {
	*reader
	statements []*statement
	// statement is nil between statements, where envelopes and available balances are passed over.
	statement *statement
	currency  string
	entry     *mt940Entry
	// field receives the lines that have no tag. It is nil where there should be none.
	field      *[]string
	fieldBytes int
	line       int
}

// An mt940Entry is a :61: field with the texts that follow it, each as lines.
type mt940Entry struct {
	line                       int
	booking, details, nonSWIFT []string
}

func (r *reader) readMT940(path string, in io.Reader, size int64) ([]*statement, error) {
	if size > maxMT940Bytes {
		return nil, tooLarge(maxMT940Bytes)
	}
	data, err := io.ReadAll(io.LimitReader(in, maxMT940Bytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxMT940Bytes {
		return nil, tooLarge(maxMT940Bytes)
	}
	text, warnings, err := table.DecodeAndWarn(data, r.options.format())
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		r.warn(path, "%s", warning)
	}
	// Older German banking software ends lines with @@.
	if strings.Contains(text, "@@:25:") {
		text = strings.ReplaceAll(text, "@@", "\n")
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "{4::", "\n:").Replace(text)
	f := &mt940File{reader: r}
	for text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		f.line++
		if err := f.take(strings.TrimLeft(line, "\x01\x03\ufeff"), text); err != nil {
			return nil, err
		}
	}
	f.cutOff()
	if len(f.statements) == 0 {
		return nil, errors.New("it holds no MT940 statement; download it again")
	}
	return f.statements, nil
}

var (
	taggedLine   = regexp.MustCompile(`^[ \t]*:(\d\d[A-Z]?|NS):`)
	accountFirst = regexp.MustCompile(`^\s*:(21|25P?):`)
)

// take reads one line. rest is the file after it.
func (f *mt940File) take(line, rest string) error {
	var tag, value string
	if m := taggedLine.FindStringSubmatch(line); m != nil {
		tag, value = m[1], line[len(m[0]):]
	}
	// A text that is wrapped in the middle of a time, such as 16:20:37, has a line that only looks tagged.
	if f.entry != nil && len(tag) == 2 && tag < "60" && (tag != "20" || !accountFirst.MatchString(rest)) {
		tag = ""
	}
	opens := tag == "20" || f.statement == nil && (tag == "25" || tag == "25P" || tag == "61" || strings.HasPrefix(tag, "60"))
	if opens {
		f.cutOff()
		f.statement, f.currency = &statement{format: mt940Format}, ""
		f.statements = append(f.statements, f.statement)
		if err := f.count(&f.counts.statements); err != nil {
			return err
		}
	}
	if f.statement == nil {
		return nil
	}
	if tag == "" {
		return f.more(line)
	}
	f.field = nil
	switch s := f.statement; tag {
	case "20":
		s.name = strings.TrimSpace(value)
	case "25", "25P":
		s.account = strings.TrimPrefix(compact(value), "/")
	case "28", "28C":
		sequence, page, _ := strings.Cut(strings.TrimSpace(value), "/")
		s.sequence, _ = strconv.Atoi(sequence)
		s.page, _ = strconv.Atoi(page)
	case "60", "60F", "60M":
		if s.opening != nil {
			s.fail("line %d: it has a second opening balance", f.line)
		}
		s.opening, s.laterPage = f.balance(value), tag == "60M"
	case "61":
		f.endEntry()
		f.entry = &mt940Entry{line: f.line}
		f.field, f.fieldBytes = &f.entry.booking, 0
		return cmp.Or(f.count(&f.counts.transactions), f.more(value))
	case "86":
		if f.entry != nil {
			f.field = &f.entry.details
			return f.more(value)
		}
	case "NS":
		if f.entry != nil {
			f.field = &f.entry.nonSWIFT
			return f.more(value)
		}
	case "62", "62F", "62M":
		f.endEntry()
		if s.opening == nil {
			s.fail("it has no opening balance")
		}
		s.closing, s.morePages, f.statement = f.balance(value), tag == "62M", nil
	case "34F", "90C", "90D":
		if s.opening == nil {
			return errors.New("it is an MT942 interim report, which is not read; export MT940 or camt.052")
		}
	}
	return nil
}

// more adds a line to the field being read.
func (f *mt940File) more(line string) error {
	if f.field == nil {
		return nil
	}
	if f.fieldBytes += len(line) + 1; f.fieldBytes > maxTextBytes {
		return fmt.Errorf("line %d: %w; download the file again", f.line, errLongText)
	}
	if line != "" {
		*f.field = append(*f.field, line)
	}
	return nil
}

// cutOff ends a statement that has not come to its closing balance.
func (f *mt940File) cutOff() {
	if f.statement != nil {
		f.statement.fail("it is cut off before its closing balance")
	}
	f.statement, f.entry, f.field = nil, nil, nil
}

// A point for the comma is taken only where it cannot be a thousands separator.
const mt940Amount = `(\d{1,20}(?:,\d{0,5}|\.\d{0,2})?)`

var (
	balanceLine = regexp.MustCompile(`^([CD])\d{6}([A-Z]{3})?` + mt940Amount + `(?:-?\}.*)?$`)
	// germanReturn matches the business codes of a SEPA direct debit or transfer that came back.
	germanReturn = regexp.MustCompile(`^(108|109|159)\?`)
	// The parts are: value date, booking date, mark, amount, type, and references. A letter may follow the mark.
	bookingLine = regexp.MustCompile(`^(\d{6})(\d{4}| {4})?(R?[CD])[A-Z]?` + mt940Amount + `[A-Z](.{0,3})(.*)$`)
)

func mt940Decimal(text string, debit bool) decimal.Decimal {
	amount := decimal.RequireFromString(strings.Replace(text, ",", ".", 1))
	if debit {
		return amount.Neg()
	}
	return amount
}

func (f *mt940File) balance(value string) map[string]decimal.Decimal {
	m := balanceLine.FindStringSubmatch(strings.Trim(value, " \t\x03\x1a"))
	if m == nil || cmp.Or(m[2], f.currency) == "" {
		f.statement.fail("line %d: %s is not a balance such as C260313EUR900,00", f.line, table.Quote(value))
		return nil
	}
	f.currency = cmp.Or(m[2], f.currency)
	return map[string]decimal.Decimal{f.currency: mt940Decimal(m[3], m[1] == "D")}
}

func (f *mt940File) endEntry() {
	if f.entry == nil {
		return
	}
	if e, err := f.entry.read(f.statement.account, f.currency); err != nil {
		f.statement.fail("line %d: %w", f.entry.line, err)
	} else {
		f.statement.entries = append(f.statement.entries, e)
	}
	f.entry = nil
}

func (m *mt940Entry) read(account, currency string) (*entry, error) {
	if currency == "" {
		return nil, errors.New("an entry comes before the opening balance")
	}
	if len(m.booking) == 0 {
		return nil, errors.New("the entry is empty")
	}
	parts := bookingLine.FindStringSubmatch(strings.TrimSpace(m.booking[0]))
	if parts == nil {
		return nil, fmt.Errorf("%s is not an entry such as 2603130313D100,00NTRFNONREF", table.Quote(m.booking[0]))
	}
	valued, booked, err := mt940Dates(parts[1], strings.TrimSpace(parts[2]))
	if err != nil {
		return nil, err
	}
	// RC is the reversal of a credit, and so a debit.
	mark := parts[3]
	amount := mt940Decimal(parts[4], mark == "D" || mark == "RC")
	customer, bank, _ := strings.Cut(parts[6], "//")
	item := &Item{
		Amount: money(amount), Currency: currency, BookingDate: booked, ValueDate: valued, Reversal: mark[0] == 'R',
		CustomerReference: customerReference(customer), BankReference: reference(bank), Description: joined(m.booking[1:]),
	}
	m.describe(item, account)
	item.Reversal = item.Reversal || parts[5] == "RTI" || len(m.details) > 0 && germanReturn.MatchString(m.details[0])
	return &entry{amount: amount, reference: item.BankReference, items: []*Item{item}}, nil
}

// customerReference drops the words by which banks point to a reference in the :86: field.
func customerReference(text string) string {
	switch text = tidy(text); strings.TrimSuffix(text, "+") {
	case "EREF", "KREF", "MREF", "PREF", "MARF":
		return ""
	}
	if strings.HasPrefix(text, "NONREF") {
		return ""
	}
	return reference(text)
}

// mt940Dates reads a value date, YYMMDD, and a booking date, MMDD, whose year is the one that brings it nearest.
func mt940Dates(value, booking string) (valued, booked string, err error) {
	day, err := time.Parse("060102", value)
	// Banks that reckon interest by months of 30 days give the end of February as its 29th or 30th.
	if err != nil && (value[2:] == "0229" || value[2:] == "0230") {
		day, err = time.Parse("060102", value[:2]+"0301")
		day = day.AddDate(0, 0, -1)
	}
	if err != nil {
		return "", "", fmt.Errorf("the value date %s is not a date", value)
	}
	if booking == "" || booking == value[2:] {
		return day.Format(time.DateOnly), day.Format(time.DateOnly), nil
	}
	for year := day.Year() - 1; year <= day.Year()+1; year++ {
		if t, err := time.Parse("20060102", strconv.Itoa(year)+booking); err == nil && t.Sub(day).Abs() <= 183*24*time.Hour {
			return day.Format(time.DateOnly), t.Format(time.DateOnly), nil
		}
	}
	return "", "", fmt.Errorf("the booking date %s is not a month and day near the value date", booking)
}
