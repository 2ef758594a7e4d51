package intake

import "strings"

// readUBL reads an OASIS UBL 2 invoice or credit note.
func (x *xmlInvoice) readUBL(root *element) {
	x.item = Item{
		InvoiceID: root.text("ID"),
		IssueDate: x.date("issue date", root.text("IssueDate")),
		Currency:  root.text("DocumentCurrencyCode"),
		Vendor:    root.first("AccountingSupplierParty/Party").text("PartyLegalEntity/RegistrationName", "PartyName/Name"),
		PONumber:  root.text("OrderReference/ID"),
	}
	sums := root.first("LegalMonetaryTotal")
	if x.item.Currency == "" {
		x.item.Currency = sums.first("PayableAmount").attribute("currencyID")
	}
	// UBL cannot give the seller's order number without the buyer's, so Peppol has it say NA.
	if x.item.PONumber == "NA" && root.text("OrderReference/SalesOrderID") != "" {
		x.item.PONumber = ""
	}
	x.classify(root.text("InvoiceTypeCode|CreditNoteTypeCode"), root.text("PaymentMeans/PaymentMeansCode"))
	if strings.HasSuffix(root.name, "CreditNote") {
		x.item.Kind = CreditNote
	}
	x.readUBLPayment(root)

	x.totals = totals{
		lines: x.amount(sums, "LineExtensionAmount"), allowances: x.amount(sums, "AllowanceTotalAmount"), charges: x.amount(sums, "ChargeTotalAmount"),
		net: x.amount(sums, "TaxExclusiveAmount"), total: x.amount(sums, "TaxInclusiveAmount"),
		prepaid: x.amount(sums, "PrepaidAmount"), rounding: x.amount(sums, "PayableRoundingAmount"), due: x.amount(sums, "PayableAmount"),
	}
	for _, line := range root.all("InvoiceLine|CreditNoteLine") {
		x.totals.addLine(x.amount(line, "LineExtensionAmount"))
	}
	for _, a := range root.all("AllowanceCharge") {
		x.adjust(a.text("ChargeIndicator"), x.amount(a, "Amount"))
	}
	for _, payment := range root.all("PrepaidPayment") {
		x.totals.thirdParty = x.totals.thirdParty.plus(x.amount(payment, "PaidAmount"))
	}
	for _, withheld := range root.all("WithholdingTaxTotal/TaxAmount") {
		if x.inCurrency(withheld) {
			x.totals.withheld = x.totals.withheld.plus(x.number(withheld))
		}
	}
	x.readUBLTax(root)
}

func (x *xmlInvoice) readUBLPayment(root *element) {
	var accounts []account
	for _, e := range root.all("PaymentMeans/PayeeFinancialAccount") {
		bank := e.first("FinancialInstitutionBranch").text("ID", "FinancialInstitution/ID")
		accounts = append(accounts, account{e.text("ID"), bank})
	}
	payee := root.first("PayeeParty").text("PartyName/Name", "PartyLegalEntity/RegistrationName")
	x.pay(accounts, payee, root.text("PaymentMeans/PaymentID", "PaymentMeans/InstructionID"))

	if x.item.DueDate = x.date("due date", root.text("DueDate", "PaymentMeans/PaymentDueDate")); x.item.DueDate != "" {
		return
	}
	var terms []term
	for _, e := range root.all("PaymentTerms") {
		// A fault in the discount is no reason to reject the invoice.
		var lax xmlInvoice
		lax.item.Currency = x.item.Currency
		terms = append(terms, term{
			due: x.date("due date", e.text("PaymentDueDate")), description: e.text("Note"),
			discounted:   !lax.amount(e, "SettlementDiscountPercent").IsZero() || !lax.amount(e, "SettlementDiscountAmount").IsZero(),
			discountEnds: lax.date("", e.text("SettlementPeriod/EndDate")),
		})
	}
	x.item.DueDate = dueDate(terms, x.item.IssueDate)
}

// readUBLTax skips a total without a breakdown if there is one with: that is
// the same tax again, in the seller's accounting currency.
func (x *xmlInvoice) readUBLTax(root *element) {
	itemized := root.first("TaxTotal/TaxSubtotal") != nil
	for _, total := range root.all("TaxTotal") {
		groups := total.all("TaxSubtotal")
		if !x.inCurrency(total.first("TaxAmount")) || itemized && len(groups) == 0 {
			continue
		}
		x.totals.tax = x.totals.tax.plus(x.amount(total, "TaxAmount"))
		for _, g := range groups {
			x.totals.taxes = append(x.totals.taxes, taxGroup{
				basis: x.amount(g, "TaxableAmount"), percent: x.amount(g, "TaxCategory/Percent"), tax: x.amount(g, "TaxAmount"),
			})
		}
	}
}
