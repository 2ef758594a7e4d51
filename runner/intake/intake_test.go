package intake

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func attachment(header, content string) string {
	return header + "\nContent-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte(content))
}

func multipart(from string, parts ...string) string {
	boundary := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, ""))))
	return fmt.Sprintf("From: Accounts <%s>\nContent-Type: multipart/mixed; boundary=%s\n\n--%[2]s\n%s\n--%[2]s--\n",
		from, boundary, strings.Join(parts, "\n--"+boundary+"\n"))
}

const bodyText = "Content-Type: text/plain\n\nPlease pay."

func writeFiles(t testing.TB, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return root
}

func TestEveryDocumentIsAnItemOrAReject(t *testing.T) {
	text, latin := coreFontPDF(t), sample(t, cii, "UTF-8", "ISO-8859-1", "ö", "\xf6")
	plain := multipart("a@vendor.example", bodyText, attachment("Content-Type: application/pdf; name=a.pdf", text))
	const separator = "From a@vendor.example Fri Apr  3 09:00:00 2026\n"
	root := writeFiles(t, map[string]string{
		"box/cur/1": multipart("a@vendor.example", bodyText,
			attachment("Content-Type: application/octet-stream\nContent-Disposition: inline; filename*=UTF-8''M%C3%A4rz.pdf", text),
			attachment(`Content-Type: text/xml; charset=iso-8859-1; name="=?windows-1252?Q?=80.xml?="`, latin),
			attachment("Content-Type: image/png\nContent-ID: <logo>", "\x89PNG\r\n\x1a\n"),
			attachment("Content-Type: image/png; name=scan.png", "\x89PNG\r\n\x1a\n"),
			attachment("Content-Type: application/pkcs7-signature", "signature")),
		"box/new/2": multipart("clerk@us.example", bodyText, "Content-Type: message/rfc822\n\n"+plain,
			attachment("Content-Type: application/octet-stream", strings.ReplaceAll(plain, "\n", "\r\n"))),
		"box/cur/3":           "From: a@vendor.example\n\nYour invoice is in our portal.",
		"box/new/4":           plain[:len(plain)-200],
		"box/tmp/5":           plain,
		"box/dovecot-uidlist": "3 V1",
		"box/.Trash/cur/6":    plain,
		"export.mbox":         separator + plain + "\n" + separator + plain,
		"loose/invoice":       sample(t, ubl),
		"single.eml":          attachment("From: a@vendor.example\nContent-Type: application/pdf", text),
	})
	result, err := Read(t.Context(), []string{root, filepath.Join(root, "single.eml")}, []*Template{template(t)})
	require.NoError(t, err)

	short := func(source string) string { return filepath.ToSlash(source[len(root)+1:]) }
	var items, rejects []string
	for _, item := range result.Items {
		items = append(items, short(item.Source)+" "+item.MailFrom)
	}
	for _, reject := range result.Rejects {
		rejects = append(rejects, short(reject.Source)+" "+reject.Reason[:16])
	}
	assert.Equal(t, []string{
		"box/cur/1#März.pdf a@vendor.example", "box/cur/1#€.xml a@vendor.example",
		"box/new/2#unnamed#a.pdf clerk@us.example", "box/new/2#unnamed (2)#a.pdf clerk@us.example",
		"export.mbox#1#a.pdf a@vendor.example", "export.mbox#2#a.pdf a@vendor.example",
		"loose/invoice ", "single.eml#unnamed a@vendor.example",
	}, items)
	assert.Equal(t, []string{"box/cur/1#scan.png it is a scan or ", "box/cur/3 the mail has no ", "box/new/4 the mail cannot "}, rejects)
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(latin))), result.Items[1].SHA256)
	assert.Equal(t, "Möwe & Söhne", result.Items[1].Vendor)

	_, err = Read(t.Context(), []string{filepath.Join(root, "absent")}, nil)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestSloppyMailLosesNoDocument(t *testing.T) {
	invoice := sample(t, ubl)
	parts := []string{
		"From: a@vendor.example\nContent-Type: Multipart/Mixed; boundary==_Part/1\n",
		"Content-Type: text/plain; charset=utf-8; format\n\nPlease pay.",
		"Content-Type: application/pdf; name=bad.pdf\nContent-Transfer-Encoding: base64\n\n*!*!",
		attachment("Content-Type: application/xml; name=Invoice 42.xml", invoice),
		attachment("Content-Disposition: attachment; filename*0*=ISO-8859-1''M%E4; filename*1*=rz.xml", invoice),
	}
	var r reader
	r.contents(origin{}, []byte(strings.Join(parts, "\n--=_Part/1\n")+"\n--=_Part/1--\n"))
	require.Len(t, r.Items, 2)
	assert.Equal(t, []string{"#Invoice 42.xml", "#März.xml"}, []string{r.Items[0].Source, r.Items[1].Source})
	require.Len(t, r.Rejects, 1)
	assert.Equal(t, "#bad.pdf", r.Rejects[0].Source)
	assert.Contains(t, r.Rejects[0].Reason, "cannot be decoded")
}

func TestMailLimits(t *testing.T) {
	deep := bodyText
	for range maxMailDepth {
		deep = multipart("a@vendor.example", deep)
	}
	wide := multipart("a@vendor.example", strings.Split(strings.Repeat(bodyText+"|", maxMailParts)+bodyText, "|")...)
	for _, mail := range []string{deep, wide} {
		var r reader
		r.contents(origin{}, []byte(mail))
		require.Len(t, r.Rejects, 1)
		assert.Contains(t, r.Rejects[0].Reason, "passes the limit")
	}
}

// FuzzFile checks that no file goes unaccounted for.
func FuzzFile(f *testing.F) {
	f.Add(coreFontPDF(f))
	f.Add("From a 09:00\n" + multipart("a@vendor.example", bodyText, "Content-Type: message/rfc822\n\nFrom: b\nContent-Type: text/xml\n\n<a/>"))
	templates := []*Template{template(f)}
	f.Fuzz(func(t *testing.T, content string) {
		r := reader{templates: templates}
		r.contents(origin{}, []byte(content))
		require.Positive(t, len(r.Items)+len(r.Rejects))
	})
}

func BenchmarkRead1000Mails(b *testing.B) {
	mail := multipart("a@vendor.example", bodyText, attachment("Content-Type: application/pdf; name=a.pdf", coreFontPDF(b)))
	files := map[string]string{}
	for i := range 1000 {
		files[fmt.Sprint(i, ".eml")] = mail
	}
	root, templates := writeFiles(b, files), []*Template{template(b)}
	for b.Loop() {
		result, err := Read(b.Context(), []string{root}, templates)
		require.NoError(b, err)
		require.Len(b, result.Items, len(files))
	}
}
