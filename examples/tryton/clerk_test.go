//go:build linux

package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// A clerk is a second user, who works through a session as Tryton's own client does.
type clerk struct {
	url, session, authorization string
}

func signIn(e *erp, database string) (*clerk, error) {
	c := &clerk{url: "http://" + e.tryton.address + "/" + database + "/"}
	var user int
	err := c.call("common.db.login", fmt.Sprintf(`"clerk", {"password": %q}`, e.password), &[]any{&user, &c.session})
	c.authorization = "Session " + base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "clerk:%d:%s", user, c.session))
	return c, err
}

func (c *clerk) call(method, params string, result any) error {
	req, err := http.NewRequest(http.MethodPost, c.url, strings.NewReader(fmt.Sprintf(`{"id": 1, "method": %q, "params": [%s]}`, method, params)))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.authorization != "" {
		req.Header.Set("Authorization", c.authorization)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer := struct{ Result, Error any }{Result: result}
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil || answer.Error != nil {
		return fmt.Errorf("%s answered %s: %v %w", method, resp.Status, answer.Error, err)
	}
	return nil
}

func (c *clerk) model(method, params string) (id int, err error) {
	err = c.call("model."+method, params+`, {"company": 1}`, &[]any{&id})
	return id, err
}

// enterInvoice relies on the ids of company.py, where a party and its address share one.
func (c *clerk) enterInvoice(party int, reference string) (int, error) {
	return c.model("account.invoice.create", fmt.Sprintf(`[{"type": "in", "company": 1, "currency": 1, "journal": 2, "account": 4,
		"party": %d, "invoice_address": %[1]d, "reference": %q, "invoice_date": "2026-11-05",
		"lines": [["create", [{"account": 3, "quantity": 2, "unit_price": {"__class__": "Decimal", "decimal": "7.25"}}]]]}]`, party, reference))
}

func (c *clerk) rename(party int, name string) error {
	_, err := c.model("party.party.write", fmt.Sprintf(`[%d], {"name": %q}`, party, name))
	return err
}

// work enters and renames a supplier, then enters and posts an invoice of theirs.
func (c *clerk) work(round int) error {
	party, err := c.model("party.party.create", fmt.Sprintf(`[{"name": "New %d", "addresses": [["create", [{}]]]}]`, round))
	if err != nil {
		return err
	}
	if err := c.rename(party, fmt.Sprint("Newer ", round)); err != nil {
		return err
	}
	invoice, err := c.enterInvoice(party, fmt.Sprint("CLERK-", round))
	if err != nil {
		return err
	}
	_, err = c.model("account.invoice.post", fmt.Sprintf("[%d]", invoice))
	return err
}
