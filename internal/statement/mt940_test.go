package statement

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mt940(opening, closing string, fields ...string) string {
	return fmt.Sprintf(":20:S1\n:25:12030000/0000202051\n:28C:1/1\n:60F:C260312EUR%s\n%s\n:62F:C260313EUR%s\n-\n",
		opening, strings.Join(fields, "\n"), closing)
}

func mt940Sample() string {
	return mt940("1000,00", "900,00", ":61:2603130313D100,00NTRFP-1", ":86:Möwe Tools\nHT-1001")
}

func TestEveryFormOfMT940GivesTheSameItem(t *testing.T) {
	// Earlier runs remember ids, so this one must never change.
	const id = "543767fa1eaba6556ea7cce3"
	want := []*Item{{
		ID: id, EntryID: id, Account: "12030000/0000202051", Amount: "-100.00", Currency: "EUR", BookingDate: "2026-03-13",
		ValueDate: "2026-03-13", EndToEndID: "P-1", CustomerReference: "P-1", Remittance: "Möwe Tools HT-1001", Statement: "S1", Source: "1",
	}}
	sample := mt940Sample()
	for name, file := range map[string]string{
		"plain":         sample,
		"Windows":       "\ufeff" + edit(sample, "\n", " \r\n\r\n"),
		"Windows-1252":  edit(sample, "ö", "\xf6"),
		"@@":            edit(sample, "\n", "@@"),
		"envelope":      "{1:F01BANKDEFFAXXX0000000000}{2:I940BANKDEFFXXXXN}{4:" + edit(sample, "\n-\n", "\n-}{5:{CHK:0}}"),
		"header lines":  "\x01BANKNL2A\n940\n" + edit(sample, "\n-\n", "\n:64:C260313EUR5,\n:86:Thank you\n-\x03"),
		"short amounts": edit(sample, "0313D100,00", "DR0000100,", "1000,00", "1000,", "EUR900,00", "900,0"),
		"several :86:":  edit(sample, "\nHT", "\n:86:HT"),
	} {
		result := read(t, Options{}, file)
		assert.Equal(t, want, result.Items, name)
		assert.Empty(t, result.Rejects, name)
		assert.Equal(t, name == "Windows-1252", strings.Contains(fmt.Sprint(result.Warnings), "--encoding"), name)
	}
}

func TestMT940InANamedEncoding(t *testing.T) {
	result := read(t, Options{Encoding: "windows-1250"}, edit(mt940Sample(), "Möwe", "\xa3\xf3d\x9f"))
	assert.Equal(t, []string{"Łódź Tools HT-1001"}, each(result, func(i *Item) string { return i.Remittance }))
	assert.Empty(t, result.Warnings)
	_, err := Read(t.Context(), nil, Options{Encoding: "polish"})
	assert.ErrorContains(t, err, "--encoding")
}

func TestMT940SignsAndDates(t *testing.T) {
	for line, want := range map[string]string{
		"260313C1,5NTRF":         "1.50 false 2026-03-13 2026-03-13",
		"2603130316DD1,234NTRF":  "-1.234 false 2026-03-16 2026-03-13",
		"260313RC2,NTRF":         "-2.00 true 2026-03-13 2026-03-13",
		"260313RDR2,NTRF":        "2.00 true 2026-03-13 2026-03-13",
		"260313CR2,NTRF":         "2.00 false 2026-03-13 2026-03-13",
		"2512310102D2,NTRF":      "-2.00 false 2026-01-02 2025-12-31",
		"2601021231D2,S   X":     "-2.00 false 2025-12-31 2026-01-02",
		"2602300302D2,N024":      "-2.00 false 2026-03-02 2026-02-28",
		"260313    D2.50NOV REF": "-2.50 false 2026-03-13 2026-03-13",
	} {
		result := read(t, Options{AllowUnbalanced: true}, mt940("0,", "0,", ":61:"+line))
		require.Len(t, result.Items, 1, line)
		i := result.Items[0]
		assert.Equal(t, want, fmt.Sprintf("%s %t %s %s", i.Amount, i.Reversal, i.BookingDate, i.ValueDate))
	}
}

func TestMT940Texts(t *testing.T) {
	const iban = "NL02ABNA0123456789"
	for text, want := range map[string]string{
		":86:177?00SEPA?20EREF+0123456789012345678901?2123?22MREF+M?23SVWZ+Why? Invoice 2026-0000\n?247 paid?30ABNANL2A?31" + iban +
			"?\n32Harbour?33Tools": "Harbour Tools|" + iban + "|012345678901234567890123|Why? Invoice 2026-00007 paid",
		":86:005?20EREF+NOTPROVIDED?21Rent?22March?3037040044?31532013000?32Jo":          "Jo|37040044/532013000||Rent March",
		":86:020\n:86:020~00B062~20Czynsz\n~310000345~32Anna~38" + iban:                  "Anna|" + iban + "||Czynsz",
		":86:000>20Rent>310000202051":                                                    "|||Rent",
		":86:/EREF/P-1//CNTP/" + iban + "/ABNANL2A/Har\nbour/Delft//REMI/USTD//7/2026/":  "Harbour|" + iban + "|P-1|7/2026",
		":86:/TRTP/SEPA/IBAN/" + iban + "/BIC/ABNANL2A/NAME/Harbour/REMI/Rope/EREF/P-1":  "Harbour|" + iban + "|P-1|Rope",
		iban + "\n:86:/ORDP//NAME/We/BENM//NAME/Harbour/ULTC//NAME/X/REMI/STRD/CUR/1234": "Harbour|" + iban + "||1234",
		":86:Card 2026-03-13T16\n:20:37 shop\n-\n:25:00":                                 "|||Card 2026-03-13T16 :20:37 shop - :25:00",
		":86:" + strings.Repeat("a", 64) + " \nHT-\n1":                                   "|||" + strings.Repeat("a", 64) + " HT- 1",
		":86:" + strings.Repeat("a", 62) + " HT\n-1":                                     "|||" + strings.Repeat("a", 62) + " HT-1",
		":86:>50% of DEBT+interest":                                                      "|||>50% of DEBT+interest",
		":86:EREF+P-1 SVWZ+DEBT+interest IBAN+" + iban:                                   "||P-1|DEBT+interest IBAN+" + iban,
		":NS:01Rent\n02March\n15Jo\n1812345":                                             "Jo|||Rent March",
	} {
		result := read(t, Options{}, mt940("5,", "0,", ":61:260313D5,NTRFNONREF", text))
		assert.Equal(t, []string{want}, each(result, func(i *Item) string {
			return strings.Join([]string{i.Counterparty, i.CounterpartyAccount, i.EndToEndID, i.Remittance}, "|")
		}), text)
	}
}

func TestMT940Rejects(t *testing.T) {
	sample := mt940Sample()
	for want, file := range map[string]string{
		"cut off before its closing":      sample[:strings.Index(sample, ":62F")],
		"line 5: \"2603130313D1.000,00N":  edit(sample, "D100,", "D1.000,"),
		"\"2603130313D1.000NTRFP-1\" is ": edit(sample, "D100,00", "D1.000"),
		"value date 261313":               edit(sample, ":2603130", ":2613130"),
		"booking date 1303":               edit(sample, "0313D", "1303D"),
		"is not a balance":                edit(sample, "900,00", "9OO,00"),
		"before the opening balance":      edit(sample, ":60F:C260312EUR1000,00\n", ""),
		"names no account":                edit(sample, "12030000/0000202051", ""),
		"MT942":                           edit(sample, ":60F:C260312EUR1000,00", ":34F:EUR0,"),
		"limit of 1 MB":                   edit(sample, "HT-1001", strings.Repeat("a", 1<<20)),
	} {
		result := read(t, Options{AllowUnbalanced: true}, file)
		assert.Empty(t, result.Items, want)
		assert.Contains(t, reasons(result), want)
	}
}

func TestADamagedStatementSparesTheOthersOfItsFile(t *testing.T) {
	result := read(t, Options{}, ":20:S0\n:25:1\n:60F:C260312EUR1,\n:61:260313D1,NTRF\n"+mt940Sample()+":61:260313D7,NTRF\n")
	assert.Equal(t, []string{"1#2"}, each(result, func(i *Item) string { return i.Source }))
	require.Len(t, result.Rejects, 2)
	assert.Equal(t, []string{"1#1", "1#3"}, []string{result.Rejects[0].Source, result.Rejects[1].Source})
}

func TestAnMT940ReturnIsAReversal(t *testing.T) {
	result := read(t, Options{}, mt940("10,", "5,", ":61:260313D1,NRTINONREF", ":61:260313D2,NMSCNONREF", ":86:109?00RUECKLASTSCHRIFT",
		":61:260313C1,NTRFNONREF", ":86:159?00RETOURE", ":61:260313D3,NTRFRTI", ":86:109 boxes"))
	assert.Equal(t, []string{"-1.00 true", "-2.00 true", "1.00 true", "-3.00 false"},
		each(result, func(i *Item) string { return fmt.Sprint(i.Amount, " ", i.Reversal) }))
}
