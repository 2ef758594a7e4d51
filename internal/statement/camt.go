package statement

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/countersign/countersign/internal/table"
)

// A camtFile gathers the statements of an ISO 20022 file. Their elements have
// the same names in camt.052, .053 and .054, and all but a few in every version.
type camtFile struct {
	*reader
	statements []*statement
	root       string
	// page is that of the whole message, which holds for each statement that has none of its own.
	page pagination
	// currency is the Ccy attribute of the element being read.
	currency string

	// These are the parts being read, and the length of the path to each. That is 0 outside the part.
	statementAt, entryAt, detailAt int
	statement                      *statement
	statementPage                  pagination
	balances                       []camtBalance
	entry                          camtEntry
}

type pagination struct{ number, last string }

type camtBalance struct {
	code, direction, date string
	amount                camtAmount
}

func (r *reader) readCamt(in *bufio.Reader, size int64) ([]*statement, error) {
	if size > maxCamtBytes {
		return nil, tooLarge(maxCamtBytes)
	}
	f := &camtFile{reader: r}
	switch err := walkXML(in, f); {
	case errors.Is(err, errTooMany):
		return nil, errTooMany
	case err != nil:
		return nil, fmt.Errorf("the XML cannot be read (%w); download the file again", err)
	case len(f.statements) == 0:
		return nil, fmt.Errorf("it holds no statement in camt.052, .053 or .054 of version 2 or later, but XML of the kind %s; "+
			"export it as camt.053", table.Quote(f.root))
	}
	return f.statements, nil
}

func endsIn(path []byte, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return bytes.HasSuffix(path, []byte(suffix)) })
}

func (f *camtFile) start(path []byte, attributes []xml.Attr) error {
	f.currency = ""
	for _, a := range attributes {
		if a.Name.Local == "Ccy" {
			f.currency = strings.TrimSpace(a.Value)
		}
	}
	switch {
	case f.detailAt > 0:
	case f.entryAt > 0:
		if string(path[f.entryAt:]) == "/NtryDtls/TxDtls" {
			f.detailAt, f.entry.details = len(path), append(f.entry.details, camtDetail{})
			if len(f.entry.details) > 1 {
				return f.count(&f.counts.transactions)
			}
		}
	case f.statementAt > 0:
		switch inner := path[f.statementAt:]; {
		case string(inner) == "/Ntry":
			f.entryAt, f.entry = len(path), camtEntry{details: f.entry.details[:0]}
			return f.count(&f.counts.transactions)
		case string(inner) == "/Bal":
			f.balances = append(f.balances, camtBalance{})
			return f.count(&f.counts.balances)
		case endsIn(inner, "/Ntry"):
			f.statement.fail("an entry is inside another element")
		}
	// A bank may wrap the document in an envelope, so the path may begin with anything.
	case endsIn(path, "/BkToCstmrStmt/Stmt", "/BkToCstmrAcctRpt/Rpt", "/BkToCstmrDbtCdtNtfctn/Ntfctn"):
		f.statement = &statement{format: camt053}
		if endsIn(path, "/Rpt") {
			f.statement.format = camt052
		} else if endsIn(path, "/Ntfctn") {
			f.statement.format = camt054
		}
		f.statementAt, f.statementPage, f.balances = len(path), f.page, nil
		return f.count(&f.counts.statements)
	case endsIn(path, "/Ntry") && len(f.statements) > 0:
		return errors.New("an entry is outside any statement")
	case endsIn(path, "/GrpHdr"):
		f.page = pagination{}
	case f.root == "" || f.root == "Document":
		f.root = string(path[bytes.LastIndexByte(path, '/')+1:])
	}
	return nil
}

func (f *camtFile) end(path, text []byte) error {
	switch {
	case len(path) == f.detailAt:
		f.detailAt = 0
	case len(path) == f.entryAt:
		f.entryAt = 0
		f.entry.addTo(f.statement)
	case len(path) == f.statementAt:
		f.statementAt = 0
		f.endStatement()
	case len(text) == 0:
	case f.detailAt > 0:
		f.detailValue(&f.entry.details[len(f.entry.details)-1], path[f.detailAt:], text)
	case f.entryAt > 0:
		f.entryValue(path[f.entryAt:], text)
	case f.statementAt > 0:
		f.statementValue(path[f.statementAt:], text)
	case endsIn(path, "/MsgPgntn/PgNb"):
		f.page.number = string(text)
	case endsIn(path, "/MsgPgntn/LastPgInd"):
		f.page.last = string(text)
	}
	return nil
}

// set takes a value that may be stated only once.
func (f *camtFile) set(into *string, path, text []byte) {
	if *into != "" {
		f.statement.fail("%s is stated twice, as %s and %s", string(path[1:]), table.Quote(*into), table.Quote(string(text)))
	}
	*into = string(text)
}

func (f *camtFile) setAmount(into *camtAmount, path, text []byte) {
	f.set(&into.text, path, text)
	into.currency = f.currency
}

func (f *camtFile) statementValue(path, text []byte) {
	balance := func() *camtBalance { return &f.balances[len(f.balances)-1] }
	switch string(path) {
	case "/Id":
		f.set(&f.statement.name, path, text)
	case "/ElctrncSeqNb":
		f.statement.sequence, _ = strconv.Atoi(string(text))
	case "/TxsSummry/TtlNtries/NbOfNtries":
		f.statement.statedEntries, _ = strconv.Atoi(string(text))
	case "/Acct/Id/IBAN", "/Acct/Id/Othr/Id":
		f.set(&f.statement.account, path, text)
		f.statement.account = compact(f.statement.account)
	case "/StmtPgntn/PgNb", "/RptPgntn/PgNb", "/NtfctnPgntn/PgNb":
		f.statementPage.number = string(text)
	case "/StmtPgntn/LastPgInd", "/RptPgntn/LastPgInd", "/NtfctnPgntn/LastPgInd":
		f.statementPage.last = string(text)
	case "/Bal/Tp/CdOrPrtry/Cd":
		f.set(&balance().code, path, text)
	case "/Bal/Amt":
		f.setAmount(&balance().amount, path, text)
	case "/Bal/CdtDbtInd":
		f.set(&balance().direction, path, text)
	case "/Bal/Dt/Dt", "/Bal/Dt/DtTm":
		f.set(&balance().date, path, text)
	}
}

func (f *camtFile) entryValue(path, text []byte) {
	switch e := &f.entry; string(path) {
	case "/Amt":
		f.setAmount(&e.amount, path, text)
	case "/CdtDbtInd":
		f.set(&e.direction, path, text)
	case "/RvslInd":
		f.set(&e.reversal, path, text)
	case "/Sts", "/Sts/Cd", "/Sts/Prtry":
		f.set(&e.status, path, text)
	case "/BookgDt/Dt", "/BookgDt/DtTm":
		f.set(&e.booked, path, text)
	case "/ValDt/Dt", "/ValDt/DtTm":
		f.set(&e.valued, path, text)
	case "/AcctSvcrRef":
		f.set(&e.reference, path, text)
	case "/AddtlNtryInf":
		e.description = append(e.description, string(text))
	case "/NtryDtls/Btch/PmtInfId":
		e.batchReference = string(text)
	case "/NtryDtls/Btch/NbOfTxs":
		n, _ := strconv.Atoi(string(text))
		e.batchSize += n
	}
}

func (f *camtFile) detailValue(d *camtDetail, path, text []byte) {
	switch string(path) {
	case "/Amt":
		f.setAmount(&d.amounts[0], path, text)
	case "/AmtDtls/TxAmt/Amt":
		f.setAmount(&d.amounts[1], path, text)
	case "/AmtDtls/CntrValAmt/Amt":
		f.setAmount(&d.amounts[2], path, text)
	case "/AmtDtls/InstdAmt/Amt":
		f.setAmount(&d.amounts[3], path, text)
	case "/CdtDbtInd":
		f.set(&d.direction, path, text)
	case "/Refs/EndToEndId":
		f.set(&d.endToEnd, path, text)
	case "/Refs/AcctSvcrRef":
		f.set(&d.reference, path, text)
	case "/Refs/InstrId":
		f.set(&d.instruction, path, text)
	case "/Refs/PmtInfId":
		f.set(&d.batchReference, path, text)
	// From version 7 on, a party is either a Pty or a bank.
	case "/RltdPties/Dbtr/Nm", "/RltdPties/Dbtr/Pty/Nm", "/RltdPties/Dbtr/Agt/FinInstnId/Nm":
		f.set(&d.debtor.name, path, text)
	case "/RltdPties/Cdtr/Nm", "/RltdPties/Cdtr/Pty/Nm", "/RltdPties/Cdtr/Agt/FinInstnId/Nm":
		f.set(&d.creditor.name, path, text)
	case "/RltdPties/DbtrAcct/Id/IBAN", "/RltdPties/DbtrAcct/Id/Othr/Id":
		f.set(&d.debtor.account, path, text)
	case "/RltdPties/CdtrAcct/Id/IBAN", "/RltdPties/CdtrAcct/Id/Othr/Id":
		f.set(&d.creditor.account, path, text)
	case "/RmtInf/Ustrd", "/RmtInf/Strd/RfrdDocInf/Nb", "/RmtInf/Strd/AddtlRmtInf":
		d.remittance = append(d.remittance, string(text))
	case "/RmtInf/Strd/CdtrRefInf/Ref":
		d.paymentReferences = append(d.paymentReferences, string(text))
	case "/AddtlTxInf":
		d.description = append(d.description, string(text))
	case "/RtrInf/Rsn/Cd", "/RtrInf/Rsn/Prtry":
		d.returned = true
	}
}

func (f *camtFile) endStatement() {
	s := f.statement
	s.page, _ = strconv.Atoi(f.statementPage.number)
	s.laterPage, s.morePages = s.page > 1, f.statementPage.last != "" && !isTrue(f.statementPage.last)
	slices.SortStableFunc(f.balances, func(a, b camtBalance) int { return cmp.Compare(a.date, b.date) })

	// Available and forward balances hold more than what is booked, so they are not used.
	// An interim balance ends an intraday report, and stands on both sides of a page break.
	openings, closings, interim := f.balancesOf("OPBD"), f.balancesOf("CLBD"), f.balancesOf("ITBD")
	if len(openings) == 0 {
		openings = f.balancesOf("PRCD")
	}
	if len(interim) > 0 && s.laterPage && (len(openings) == 0 || len(closings) > 0) {
		openings, interim = interim[:1], interim[1:]
	}
	if len(interim) > 0 && (len(closings) == 0 || s.morePages) {
		closings = interim
	}
	// Of several, the earliest opens and the latest closes.
	slices.Reverse(openings)
	s.opening, s.closing = f.byCurrency(openings), f.byCurrency(closings)
	f.statements = append(f.statements, s)
}

func (f *camtFile) balancesOf(code string) []camtBalance {
	return slices.DeleteFunc(slices.Clone(f.balances), func(b camtBalance) bool { return !strings.EqualFold(b.code, code) })
}

// byCurrency keeps the last balance in each currency.
func (f *camtFile) byCurrency(balances []camtBalance) map[string]decimal.Decimal {
	amounts := map[string]decimal.Decimal{}
	for _, b := range balances {
		amount, err := b.amount.signed(b.direction)
		if err != nil {
			f.statement.fail("the balance %s: %w", b.code, err)
		}
		amounts[b.amount.currency] = amount
	}
	return amounts
}

func isTrue(text string) bool { return text == "1" || strings.EqualFold(text, "true") }
