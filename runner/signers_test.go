package runner_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/secure-systems-lab/go-securesystemslib/signerverifier"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner"
)

const bankTrust = "approvers: [controller.pub, author.pub]"

func TestNamesOfKeysReachTheEvidence(t *testing.T) {
	w := newWorld(t)
	w.edit("deployment.yaml", bankTrust, bankTrust+`, names: {./controller.pub: "Dana Okafor, controller"}`)
	w.on("book T1", answer(http.StatusGatewayTimeout))
	r := w.run()
	require.NoError(t, w.decide(r, gate.Abandon, "T1"))
	require.NoError(t, w.runner().Export(t.Context(), r.Run, w.path("out")))
	v, err := runner.Verify(w.path("out"), w.keys())
	require.NoError(t, err)
	var told []string
	for _, s := range v.Signatures {
		told = append(told, s.Act+" by "+s.Name)
	}
	assert.Equal(t, []string{"sealed by author", "approved by Dana Okafor, controller", "decided by Dana Okafor, controller"}, told)
	assert.Contains(t, w.read("out/report.html"), "Dana Okafor, controller")
}

func TestANameMustFitOneTrustedKey(t *testing.T) {
	w := newWorld(t)
	plain := w.read("deployment.yaml")
	w.put("copy.pub", w.read("controller.pub"))
	for names, want := range map[string]string{
		`{controler.pub: Dana}`:                "controler.pub is neither a sealer nor an approver",
		`{controller.pub: " "}`:                "needs a name of one line",
		`{controller.pub: "Dana\nOkafor"}`:     "needs a name of one line",
		`{controller.pub: Dana, copy.pub: Bo}`: "holds the same key as that of Dana",
	} {
		w.put("deployment.yaml", strings.Replace(plain, bankTrust, "approvers: [controller.pub, copy.pub], names: "+names, 1))
		_, err := gate.LoadDeployment(w.path("deployment.yaml"))
		assert.ErrorContains(t, err, want)
	}
}

func TestARunnerThatCanApproveIsWarnedOf(t *testing.T) {
	const warning = "key is also that of the approver controller"
	w := newWorld(t)
	warnings, err := w.runner().Warnings(t.Context(), w.request())
	require.NoError(t, err)
	assert.NotContains(t, strings.Join(warnings, "\n"), warning)

	w.put("runner.key", w.read("controller.key"))
	w.put("runner.pub", w.read("controller.pub"))
	warnings, err = w.runner().Warnings(t.Context(), w.request())
	require.NoError(t, err)
	assert.Contains(t, strings.Join(warnings, "\n"), warning)
	w.expect(w.run(), verified)
	assert.Contains(t, w.read("out/report.html"), warning)
	v, err := runner.Verify(w.path("out"), w.keys())
	require.NoError(t, err)
	assert.Contains(t, strings.Join(v.Unchecked, "\n"), "an approver's key is the runner's own")
}

func TestEnvelopesPassTheDSSELibrarysVerifier(t *testing.T) {
	w := newWorld(t)
	w.on("book T1", answer(http.StatusGatewayTimeout))
	r := w.run()
	w.expect(r, inDoubt)
	w.put("decision.json", string(w.sign(r, w.controller, gate.Resend)))
	for file, signer := range map[string]string{
		"out/receipt.json": "runner", "out/bundle.json": "author", "out/authorization.json": "controller", "decision.json": "controller",
	} {
		var envelope dsse.Envelope
		require.NoError(t, json.Unmarshal([]byte(w.read(file)), &envelope))
		for _, name := range []string{"runner", "author", "controller"} {
			key, err := signerverifier.LoadKey([]byte(w.read(name + ".pub")))
			require.NoError(t, err)
			// Without an id of its own, the library gives a key its SSH fingerprint.
			for _, key.KeyID = range []string{key.KeyID, ""} {
				one, err := signerverifier.NewED25519SignerVerifierFromSSLibKey(key)
				require.NoError(t, err)
				verifier, err := dsse.NewEnvelopeVerifier(one)
				require.NoError(t, err)
				_, err = verifier.Verify(t.Context(), &envelope)
				assert.Equal(t, name == signer, err == nil, "%s with the key of %s: %v", file, name, err)
			}
		}
	}

	// One signature has one spelling, or a bundle would have two digests.
	keyID := `"keyid":"ed25519:` + base64.StdEncoding.EncodeToString(w.author[32:]) + `"`
	w.edit("out/bundle.json", `"keyid":""`, keyID)
	_, err := gate.OpenBundle([]byte(w.read("out/bundle.json")))
	assert.ErrorIs(t, err, gate.ErrSeal)
}
