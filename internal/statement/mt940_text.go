package statement

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// SWIFT leaves the :86: field to each bank. Two layouts are widespread: numbered
// subfields (?20, ~20) in Germany, Austria and Poland, and codes between slashes elsewhere.
var (
	numberedStart = regexp.MustCompile(`^(?:\d{3,7}[?~<>^]|[?~])\d\d`)
	sepaKeyword   = regexp.MustCompile(`(EREF|KREF|MREF|CRED|DEBT|COAM|OAMT|SVWZ|ABWA|ABWE|IBAN|BIC|PURP)\+`)
	slashCode     = regexp.MustCompile(`/(EREF|KREF|PREF|IREF|MARF|MREF|CSID|CNTP|ORDP|BENM|ULTC|ULTD|ULTB|NAME|ADDR|IBAN|ACCW|BIC|ID|` +
		`REMI|PURP|RTRN|TRTP|TRCD|ISDT|OCMT|CHGS|EXCH|SVCL)/`)
)

const (
	lineWidth     = 65
	subfieldWidth = 27
)

// describe fills in what the entry's texts say. Text in no known layout is all remittance.
func (m *mt940Entry) describe(item *Item, account string) {
	// The Rabobank gives the other account as the second line of :61:.
	if ibanShape.MatchString(item.Description) {
		item.CounterpartyAccount, item.Description = item.Description, ""
	}
	unwrapped := strings.TrimSpace(strings.Join(m.details, ""))
	if start := numberedStart.FindString(unwrapped); start != "" {
		readNumbered(item, unwrapped, start[len(start)-3], account)
	} else if at := slashCode.FindStringIndex(unwrapped); at != nil && at[0] == 0 {
		readSlashed(item, unwrapped, account)
	} else if unwrapped == "" && len(m.nonSWIFT) > 0 {
		readNonSWIFT(item, m.nonSWIFT)
	} else {
		text := rejoin(m.details, lineWidth)
		item.Remittance, item.EndToEndID = tidy(text), item.CustomerReference
		if strings.Contains(text, "EREF+") || strings.Contains(text, "SVWZ+") {
			readSEPA(item, text)
		}
	}
}

// rejoin puts a line break after each piece, unless it is full and so may end within a word.
func rejoin(pieces []string, width int) string {
	var text strings.Builder
	for _, piece := range pieces {
		if text.WriteString(piece); utf8.RuneCountInString(piece) < width {
			text.WriteByte('\n')
		}
	}
	return text.String()
}

func readNumbered(item *Item, text string, separator byte, account string) {
	var purpose, name []string
	fields := map[string]string{}
	for number, value := range subfields(text, separator) {
		switch {
		case number[0] == '2', "60" <= number && number <= "65":
			purpose = append(purpose, value)
		case number == "32", number == "33":
			name = append(name, value)
		default:
			fields[number] = strings.TrimSpace(value)
		}
	}
	item.Counterparty, item.Description = tidy(rejoin(name, subfieldWidth)), cmp.Or(tidy(fields["00"]), item.Description)
	// 38 is an IBAN, 31 an IBAN or an account number, and 30 the bank. A few banks put the statement's own account in 31.
	other := compact(cmp.Or(fields["38"], fields["31"]))
	if bank := fields["30"]; other != "" && !ibanShape.MatchString(other) && bank != "" {
		other = compact(bank) + "/" + other
	}
	if !strings.HasSuffix(account, other) {
		item.CounterpartyAccount = other
	}
	readSEPA(item, rejoin(purpose, subfieldWidth))
}

// subfields yields each number and its text. A separator that no two digits follow is text.
func subfields(text string, separator byte) iter.Seq2[string, string] {
	isDigit := func(b byte) bool { return '0' <= b && b <= '9' }
	return func(yield func(number, value string) bool) {
		start := -1
		for i := 0; i <= len(text); i++ {
			if i < len(text) && (i+2 >= len(text) || text[i] != separator || !isDigit(text[i+1]) || !isDigit(text[i+2])) {
				continue
			}
			if start >= 0 && !yield(text[start+1:start+3], text[start+3:i]) {
				return
			}
			start = i
		}
	}
}

// A coded is a code and the text up to the next one. The text before the first code has none.
type coded struct{ code, text string }

func splitAt(codes *regexp.Regexp, text string) []coded {
	var parts []coded
	code, from := "", 0
	for _, at := range codes.FindAllStringSubmatchIndex(text, -1) {
		parts = append(parts, coded{code, text[from:at[0]]})
		code, from = text[at[2]:at[3]], at[1]
	}
	return append(parts, coded{code, text[from:]})
}

// readSEPA reads a purpose such as "EREF+P-1\nSVWZ+Invoice 7". A keyword that comes
// a second time, or out of its place after SVWZ+, is part of the payer's own text.
func readSEPA(item *Item, purpose string) {
	var remittance strings.Builder
	seen := map[string]bool{}
	for _, part := range splitAt(sepaKeyword, purpose) {
		value, rest, _ := strings.Cut(part.text, "\n")
		switch {
		case part.code == "" || part.code == "SVWZ":
			rest = part.text
		case seen[part.code], seen["SVWZ"] && !slices.Contains([]string{"EREF", "KREF", "ABWA", "ABWE"}, part.code):
			// The keyword may stand within a word, so no space may come before it.
			remittance.WriteString(part.code + "+" + part.text)
			continue
		case part.code == "EREF":
			item.EndToEndID = reference(value)
		case part.code == "KREF":
			item.CustomerReference = cmp.Or(reference(value), item.CustomerReference)
		case part.code == "IBAN":
			item.CounterpartyAccount = cmp.Or(item.CounterpartyAccount, compact(value))
		}
		seen[part.code] = true
		remittance.WriteString(" " + rest)
	}
	item.Remittance = tidy(remittance.String())
}

// readSlashed reads a text such as "/EREF/P-1//CNTP/NL02ABNA0123456789/ABNANL2A/Harbour///REMI/USTD//Invoice 7/".
func readSlashed(item *Item, text, account string) {
	var remittance []string
	parties := map[string]party{}
	// role says whose NAME and IBAN come next.
	role := ""
	for _, part := range splitAt(slashCode, text) {
		value, p := tidy(strings.Trim(part.text, "/ ")), parties[role]
		switch part.code {
		case "EREF":
			item.EndToEndID = cmp.Or(item.EndToEndID, reference(value))
		case "KREF", "PREF":
			item.CustomerReference = cmp.Or(item.CustomerReference, reference(value))
		case "TRTP":
			item.Description = value
		case "RTRN":
			item.Reversal = true
		case "REMI":
			if structured, ok := strings.CutPrefix(value, "STRD/"); ok {
				value = structured[strings.LastIndexByte(structured, '/')+1:]
				item.PaymentReference = value
			}
			remittance = append(remittance, strings.TrimLeft(strings.TrimPrefix(value, "USTD/"), "/"))
		case "CNTP":
			// Its parts are account, bank, name and town.
			fields := append(strings.Split(part.text, "/"), "", "")
			parties[""] = cmp.Or(parties[""], party{tidy(fields[2]), fields[0]})
		case "ORDP", "BENM", "ULTC", "ULTD", "ULTB":
			role = part.code
			if _, known := parties[role]; !known && !strings.Contains(value, "/") {
				parties[role] = party{name: value}
			}
		case "NAME":
			parties[role] = party{cmp.Or(p.name, value), p.account}
		case "IBAN":
			parties[role] = party{p.name, cmp.Or(p.account, value)}
		}
	}
	item.Remittance = joined(remittance)
	side := counterparty(parties["ORDP"], parties["BENM"], strings.HasPrefix(item.Amount, "-"), item.Reversal, account)
	item.Counterparty = cmp.Or(parties[""].name, side.name)
	item.CounterpartyAccount = compact(cmp.Or(parties[""].account, side.account, item.CounterpartyAccount))
}

// readNonSWIFT reads the :NS: field of older German software, whose lines are numbered.
func readNonSWIFT(item *Item, lines []string) {
	var purpose, name []string
	for _, line := range lines {
		switch number, value := line[:min(len(line), 2)], line[min(len(line), 2):]; {
		case "01" <= number && number <= "14":
			purpose = append(purpose, value)
		case number == "15", number == "16":
			name = append(name, value)
		case number == "17":
			item.Description = tidy(value)
		}
	}
	item.Remittance, item.Counterparty = joined(purpose), tidy(rejoin(name, subfieldWidth))
}
