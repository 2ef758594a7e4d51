package runner_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

const (
	debitAccount   = `UPDATE accounts SET balance = balance - 10 WHERE number = '001'`
	accountBalance = `SELECT CAST(balance AS INTEGER) FROM accounts WHERE number = '001'`
	walletBalance  = `SELECT balance FROM wallets`
)

func TestARefusedWriteOnAQueryIsNotHiddenByTheNextItem(t *testing.T) {
	w := debits(t, "db.purse", "a\nb\n")
	w.extend("workflow.yaml", "on_halt: next_item\n")
	w.on("debit a", answer(409))
	w.on("debit b", w.does(debitWallet))
	w.progress = func(e runner.Event) {
		if e.Kind == "stopped" {
			w.exec(debitWallet)
		}
	}
	r := w.run()
	w.progress = nil
	w.on("debit a", w.does(debitWallet))
	assert.Equal(t, inDoubt, w.resume(r).Outcome)
	assert.Equal(t, "80", w.query(walletBalance))
}

func TestARefusedWriteOnAOneRowQueryIsNotSentAgain(t *testing.T) {
	w := debits(t, "db.purse", "a\n")
	w.put("workflow.yaml", strings.ReplaceAll(w.read("workflow.yaml"), `{number: "001"}`, "{}"))
	w.on("debit a", answer(409))
	r := w.run()
	w.exec(debitWallet)
	w.on("debit a", w.does(debitWallet))
	assert.Equal(t, inDoubt, w.resume(r).Outcome)
	assert.Equal(t, "90", w.query(walletBalance))
}

func TestARefusedWriteThatLandsAfterAnotherItemIsNotSentAgain(t *testing.T) {
	w := debits(t, "db.accounts", "a\nb\n")
	w.extend("workflow.yaml", "on_halt: next_item\n")
	w.on("debit a", answer(409))
	w.on("debit b", w.does(debitAccount))
	w.progress = func(e runner.Event) {
		if e.Kind == "finished" {
			w.exec(debitAccount)
		}
	}
	r := w.run()
	w.progress = nil
	require.NoError(t, w.decide(r, gate.Accept))
	w.on("debit a", w.does(debitAccount))
	assert.Equal(t, runner.PartiallyCompleted, w.resume(r).Outcome)
	assert.Equal(t, "80", w.query(accountBalance))
}

func TestARefusedWriteOnAnIgnoredColumnIsNotSentAgain(t *testing.T) {
	w := debits(t, "db.accounts", "a\n")
	w.edit("deployment.yaml", "[sessions,", "[sessions, accounts.balance,")
	w.on("debit a", answer(409))
	r := w.run()
	w.exec(debitAccount)
	w.on("debit a", w.does(debitAccount))
	assert.Equal(t, inDoubt, w.resume(r).Outcome)
	assert.Equal(t, "90", w.query(accountBalance))
	assert.Equal(t, "debit a", w.sent())
}

func TestARefusedWriteThatLandsDuringTheResumeIsNotSentAgain(t *testing.T) {
	w := debits(t, "db.purse", "001\n002\n")
	w.exec(`INSERT INTO wallets VALUES ('002', 100)`)
	w.put("workflow.yaml", strings.ReplaceAll(w.read("workflow.yaml"), `"001"`, `"${item.n}"`)+"on_halt: next_item\n")
	w.on("debit 001", answer(409))
	w.on("debit 002", answer(409))
	r := w.run()
	w.on("debit 001", w.does(debitWallet)) // its own debit, and the refused one of 002
	w.on("debit 002", w.does(debitWallet+` WHERE number = '002'`))
	r = w.resume(r)
	assert.Equal(t, inDoubt, r.Outcome)
	assert.Equal(t, "90", w.query(walletBalance+` WHERE number = '002'`))
}

func TestAnUnsentRetryKeepsTheRefusal(t *testing.T) {
	w := debits(t, "db.purse", "a\n")
	w.on("debit a", answer(409))
	r := w.run()
	address := w.server.Listener.Addr().String()
	w.server.Close()
	r = w.resume(r)
	l, err := net.Listen("tcp", address)
	require.NoError(t, err)
	w.server = &httptest.Server{Listener: l, Config: &http.Server{Handler: w}}
	w.server.Start()
	w.exec(debitWallet)
	w.on("debit a", w.does(debitWallet))
	assert.Equal(t, inDoubt, w.resume(r).Outcome)
	assert.Equal(t, "90", w.query(walletBalance))
}

func TestARefusedAnyUpdateIsNotHiddenByTheNextItem(t *testing.T) {
	w := debits(t, "db.purse", "a\nb\n")
	w.edit("workflow.yaml", `has: {balance: "${decimal(p.balance) - 10}"}`, "any: [balance]")
	w.extend("workflow.yaml", "on_halt: next_item\n")
	w.on("debit a", answer(409))
	w.on("debit b", w.does(debitWallet))
	w.progress = func(e runner.Event) {
		if e.Kind == "stopped" {
			w.exec(debitWallet)
		}
	}
	r := w.run()
	w.progress = nil
	w.on("debit a", w.does(debitWallet))
	assert.Equal(t, inDoubt, w.resume(r).Outcome)
	assert.Equal(t, "80", w.query(walletBalance))
}
