package intake

import (
	"cmp"
	"strings"
)

// Paths give the name in CII D16B and later, then that in ZUGFeRD 1.
const ciiHeader = "ExchangedDocument|HeaderExchangedDocument"

// readCII reads a UN/CEFACT Cross Industry Invoice.
func (x *xmlInvoice) readCII(root *element) {
	header := root.first(ciiHeader)
	trade := root.first("SupplyChainTradeTransaction|SpecifiedSupplyChainTradeTransaction")
	agreement := trade.first("ApplicableHeaderTradeAgreement|ApplicableSupplyChainTradeAgreement")
	settlement := trade.first("ApplicableHeaderTradeSettlement|ApplicableSupplyChainTradeSettlement")
	x.item = Item{
		InvoiceID: header.text("ID"),
		IssueDate: x.date("issue date", header.text("IssueDateTime/DateTimeString|DateTime", "IssueDateTime")),
		Currency:  settlement.text("InvoiceCurrencyCode"),
		Vendor:    agreement.text("SellerTradeParty/Name"),
		PONumber:  agreement.text("BuyerOrderReferencedDocument/IssuerAssignedID|ID"),
	}
	x.classify(header.text("TypeCode"), settlement.text("SpecifiedTradeSettlementPaymentMeans/TypeCode"))
	// ZUGFeRD 1 gives most documents the type 380, and tells them apart by name.
	if kind, _ := otherTitle(header.text("Name")); kind != "" {
		x.other = kind
	}
	x.readCIIPayment(settlement)

	sums := settlement.first("SpecifiedTradeSettlementHeaderMonetarySummation|SpecifiedTradeSettlementMonetarySummation")
	x.totals = totals{
		lines: x.amount(sums, "LineTotalAmount"), allowances: x.amount(sums, "AllowanceTotalAmount"), charges: x.amount(sums, "ChargeTotalAmount"),
		net: x.amount(sums, "TaxBasisTotalAmount"), total: x.amount(sums, "GrandTotalAmount"),
		prepaid: x.amount(sums, "TotalPrepaidAmount"), rounding: x.amount(sums, "RoundingAmount"), due: x.amount(sums, "DuePayableAmount"),
	}
	x.totals.tax = x.ciiTax(sums.all("TaxTotalAmount"))
	profile := root.text("ExchangedDocumentContext|SpecifiedExchangedDocumentContext/GuidelineSpecifiedDocumentContextParameter/ID")
	profile = strings.ToLower(profile)
	x.totals.zugferd1, x.totals.extended = root.name != "CrossIndustryInvoice", strings.Contains(profile, "extended")
	x.totals.hidesPrepaid = strings.Contains(profile, "minimum")

	for _, line := range trade.all("IncludedSupplyChainTradeLineItem") {
		// A group repeats the sum of its lines, and an information line is not charged.
		if role := line.text("AssociatedDocumentLineDocument/LineStatusReasonCode"); role != "GROUP" && role != "INFORMATION" {
			x.totals.addLine(x.amount(line, "SpecifiedLineTradeSettlement|SpecifiedSupplyChainTradeSettlement/"+
				"SpecifiedTradeSettlementLineMonetarySummation|SpecifiedTradeSettlementMonetarySummation/LineTotalAmount"))
		}
	}
	for _, a := range settlement.all("SpecifiedTradeAllowanceCharge") {
		x.adjust(a.text("ChargeIndicator/Indicator|IndicatorString", "ChargeIndicator"), x.amount(a, "ActualAmount"))
	}
	for _, a := range settlement.all("SpecifiedLogisticsServiceCharge") {
		x.adjust("true", x.amount(a, "AppliedAmount"))
	}
	for _, a := range settlement.all("SpecifiedFinancialAdjustment") {
		x.totals.thirdParty = x.totals.thirdParty.plus(x.amount(a, "ActualAmount"))
	}
	for _, tax := range settlement.all("ApplicableTradeTax") {
		x.totals.taxes = append(x.totals.taxes, taxGroup{
			basis: x.amount(tax, "BasisAmount"), percent: x.amount(tax, "RateApplicablePercent|ApplicablePercent"), tax: x.amount(tax, "CalculatedAmount"),
		})
	}
}

func (x *xmlInvoice) readCIIPayment(settlement *element) {
	var accounts []account
	for _, means := range settlement.all("SpecifiedTradeSettlementPaymentMeans") {
		accounts = append(accounts, account{
			means.text("PayeePartyCreditorFinancialAccount/IBANID", "PayeePartyCreditorFinancialAccount/ProprietaryID"),
			means.text("PayeeSpecifiedCreditorFinancialInstitution/BICID|GermanBankleitzahlID"),
		})
	}
	x.pay(accounts, settlement.text("PayeeTradeParty/Name"), settlement.text("PaymentReference"))

	var terms []term
	for _, e := range settlement.all("SpecifiedTradePaymentTerms") {
		t := term{due: x.date("due date", e.text("DueDateDateTime/DateTimeString|DateTime", "DueDateDateTime")), description: e.text("Description")}
		if discount := e.first("ApplicableTradePaymentDiscountTerms"); discount != nil {
			// A fault in the discount is no reason to reject the invoice.
			var lax xmlInvoice
			percent, days := lax.amount(discount, "CalculationPercent"), lax.amount(discount, "BasisPeriodMeasure")
			from := lax.date("", discount.text("BasisDateTime/DateTimeString|DateTime"))
			t.discounted, t.discountEnds = !percent.stated || !percent.IsZero(), addDays(cmp.Or(from, x.item.IssueDate), days)
		}
		terms = append(terms, t)
	}
	x.item.DueDate = dueDate(terms, x.item.IssueDate)
}

// ciiTax skips the tax total that is repeated in the seller's accounting currency.
func (x *xmlInvoice) ciiTax(stated []*element) amount {
	for _, e := range stated {
		if x.inCurrency(e) {
			return x.number(e)
		}
	}
	return amount{}
}
