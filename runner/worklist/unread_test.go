package worklist_test

import "testing"

func TestAnUnreadColumnOfSignsIsWarnedOf(t *testing.T) {
	const marked, read = "id,amount,memo\nA,100,S\nB,50,H\n", "A|100.00 / B|50.00"
	checkExports(t, map[string]export{
		"letters": {items: idAmount, content: marked, want: read, warning: "column 3 seems to mark debits and credits"},
		"words":   {items: idAmount, content: "id,Af Bij,amount\nA,Bij,100\nB,Af,50\n", want: read, warning: "column 2 seems to mark"},
		"as sign": {items: "key: [id], fields: {id: text, amount: {type: decimal, sign: memo, debit: S, credit: H}}",
			content: marked, want: "A|-100.00 / B|50.00"},
		"as a field":     {items: withMemo, content: marked, want: "A|100.00|S / B|50.00|H"},
		"signed already": {items: idAmount, content: "id,amount,memo\nA,100-,S\nB,50,H\n", want: "A|-100.00 / B|50.00"},
		"other letters":  {items: idAmount, content: "id,amount,size\nA,100,S\nB,50,M\n", want: read},
	})
}

func TestAnUnreadColumnOfCurrenciesIsWarnedOf(t *testing.T) {
	const euros = "key: [id], fields: {id: text, amount: {type: decimal, currency: EUR}}"
	const mixed, dollars, read = "id,amount,memo\nA,100,EUR\nB,50,JPY\n", "id,amount,memo\nA,100,USD\nB,50,USD\n", "A|100.00 / B|50.00"
	checkExports(t, map[string]export{
		"mixed":             {items: idAmount, content: mixed, want: read, warning: "column 3 seems to give currencies"},
		"not the declared":  {items: euros, content: dollars, want: read, warning: "every amount counts as EUR"},
		"one, undeclared":   {items: idAmount, content: dollars, want: read},
		"as a field":        {items: withMemo, content: mixed, want: "A|100.00|EUR / B|50.00|JPY"},
		"before exchanging": {items: euros, content: "id,amount,booked,paid\nA,100,EUR,USD\nB,50,EUR,JPY\n", want: read},
	})
}

func TestOtherFormatsAreNamed(t *testing.T) {
	checkExports(t, map[string]export{
		"web page": {items: idAmount, content: "\ufeff<html>\n<table><tr><td>id</td></tr></table>", refusal: "it is HTML or XML"},
		"xml":      {items: idAmount, content: `<?xml version="1.0"?><Workbook/>`, refusal: "it is HTML or XML"},
		"ofx":      {items: idAmount, content: "OFXHEADER:100\nDATA:OFXSGML\n", refusal: "it is an OFX or QIF file"},
		"qif":      {items: idAmount, content: "!Type:Bank\nD03/13/2026\n^\n", refusal: "it is an OFX or QIF file"},
		"a title":  {items: idAmount, content: "<html> export\nid,amount\nA,1\n", want: "A|1.00"},
	})
}
