package pdf

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func streamOf(entries, data string) string {
	return fmt.Sprintf("<<%s/Length %d>>stream\n%s\nendstream", entries, len(data), data)
}

func deflate(data string) string {
	var out bytes.Buffer
	w, _ := zlib.NewWriterLevel(&out, zlib.BestSpeed)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.String()
}

const helvetica = "<</Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"

// onePage numbers the content 4, the font F 5, and the extra objects from 6, which is the form X.
func onePage(content, font string, extra ...string) string {
	objects := append([]string{
		"<</Type/Catalog/Pages 2 0 R>>",
		"<</Kids[3 0 R]/Resources<</Font<</F 5 0 R>>/XObject<</X 6 0 R>>>>>>",
		"<</Contents 4 0 R>>", streamOf("", "BT /F 10 Tf "+content), font,
	}, extra...)
	file, index := "%PDF-1.7\n", fmt.Sprintf("xref\n1 %d\n", len(objects))
	for i, o := range objects {
		index += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj%s endobj\n", i+1, o)
	}
	return fmt.Sprintf("%s%strailer<</Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", file, index, len(file))
}

// text gives lines apart by a slash, and phrases apart by a bar.
func text(file string) (string, error) {
	f, err := Open([]byte(file))
	if err != nil {
		return "", err
	}
	lines, err := f.Lines()
	var all []string
	for _, line := range lines {
		var phrases []string
		for _, p := range line {
			phrases = append(phrases, p.Text)
		}
		all = append(all, strings.Join(phrases, "|"))
	}
	return strings.Join(all, "/"), err
}

func TestText(t *testing.T) {
	const composite = "<</Subtype/Type0/Encoding/Identity-H/DescendantFonts[<</W[1[500 500]3 9 500]>>]/ToUnicode 6 0 R>>"
	toUnicode := streamOf("", "1 beginbfchar <0001> <D83DDE00> endbfchar 2 beginbfrange <0002> <0003> <6F22> <0004> <0005> [<FB01> <05D0>] endbfrange")
	for want, file := range map[string]string{
		"a(b)€\\":       onePage(`(a(b)\200\\) Tj`, helvetica),
		"Total due|5":   onePage("[(T) 100 (otal) -280 (due) -3000 <35>] TJ", helvetica),
		"-5":            onePage(`(\2555) Tj`, helvetica),
		"日�":            onePage("<00010002> Tj", composite, streamOf("", "2 beginbfchar <0001> <2F47> <0002> <2ED1> endbfchar")),
		"one/two/three": onePage("12 TL 0 -24 Td (three) Tj 0 24 Td (one) Tj (two) '", helvetica),
		"12":            onePage("5.56 0 Td (2) Tj -5.56 0 Td (1) Tj", helvetica),
		"bold":          onePage("(bold) Tj 0.3 0 Td (bold) Tj", helvetica),
		"100�900":       onePage("(100) Tj 0 0 Td (900) Tj", helvetica),
		"up/side":       onePage("0 1 -1 0 0 0 Tm (side) Tj .7 .7 -.7 .7 0 0 Tm (COPY) Tj 1 0 0 1 0 0 Tm (up) Tj", helvetica),
		"form/page":     onePage("(page) Tj ET /X Do", helvetica, streamOf("/Subtype/Form/Matrix[1 0 0 1 0 50]", "BT (form) Tj ET")),
		"after":         onePage("BI /W 1 ID \x00(\xff EI (after) Tj", helvetica),
		"office":        onePage("(o) Tj /Span<</ActualText(ffi)>>BDC (XY) Tj EMC (ce) Tj", helvetica),
		"ő€�D":          onePage("(ABCD) Tj", "<</Encoding<</Differences[65/ohungarumlaut/uni20AC/g17]>>>>"),
		"��":            onePage("(12) Tj", "<</Subtype/TrueType/FontDescriptor<</Flags 4/FontFile2 4 0 R>>>>"),
		"😀漢漣fi��":       onePage("<000100020003000400050006> Tj", composite, toUnicode),
	} {
		got, err := text(file)
		require.NoError(t, err, want)
		assert.Equal(t, want, got)
	}
}

// revised appends a revision in PDF 1.5's compressed form, which gives the page new content.
func revised(file string) string {
	previous := strings.Index(file, "xref")
	pack := len(file)
	file += "7 0 obj" + streamOf("/Type/ObjStm/N 1/First 4/Filter/FlateDecode", deflate("3 0 <</Contents 8 0 R>>")) + " endobj\n"
	content := len(file)
	file += "8 0 obj" + streamOf("/Filter[/ASCIIHexDecode]", fmt.Sprintf("%X>", "BT /F 10 Tf (new) Tj")) + " endobj\n"
	entries := string([]byte{0, 2, 0, 7, 0, 1, byte(pack >> 8), byte(pack), 2, 0, byte(content>>8 - pack>>8), byte(content - pack)})
	index := streamOf(fmt.Sprintf("/Root 1 0 R/Prev %d/W[1 2 0]/Index[3 1 7 2]/Filter/FlateDecode/DecodeParms<</Predictor 12/Columns 3>>", previous), deflate(entries))
	return fmt.Sprintf("%s9 0 obj%s endobj\nstartxref\n%d\n%%%%EOF", file, index, len(file))
}

func TestTheLatestRevisionCounts(t *testing.T) {
	file := revised(onePage("(old) Tj", helvetica))
	f := &File{data: []byte(file)}
	f.reset()
	require.NoError(t, f.readIndex())

	for name, file := range map[string]string{
		"whole": file, "padded": "junk\n" + file + "\x00\x00", "wrong offsets": strings.Replace(file, "\n", "\n% moved\n", 1),
	} {
		got, err := text(file)
		require.NoError(t, err, name)
		assert.Equal(t, "new", got, name)
	}
	_, err := text(file[:len(file)-40])
	require.ErrorIs(t, err, errEnd)
}

func TestLimits(t *testing.T) {
	for name, file := range map[string]string{
		"arrays":         onePage(strings.Repeat("[", 100), helvetica),
		"form in itself": onePage("/X Do", helvetica, streamOf("/Subtype/Form", "/X Do /X Do")),
		"page in itself": strings.Replace(onePage("", helvetica), "Kids[3", "Kids[2", 1),
		"reference loop": onePage("", " 5 0 R"),
	} {
		_, err := text(file)
		assert.ErrorIs(t, err, errTooDeep, name)
	}
	if !testing.Short() {
		_, err := text(onePage("/X Do", helvetica, streamOf("/Subtype/Form/Filter/FlateDecode", deflate(strings.Repeat(" ", 65<<20)))))
		assert.ErrorContains(t, err, "expands past the limit")
	}
}

func FuzzFile(f *testing.F) {
	for _, file := range samples(f, "locked-*-128.pdf") {
		f.Add(file)
	}
	f.Add(revised(onePage("(a) Tj", helvetica)))
	f.Add(strings.Replace(onePage("[(a) -500 <0001>] TJ /X Do", "<</Subtype/Type0/Encoding/Identity-H/DescendantFonts[<</W[1 9 5]>>]/ToUnicode 6 0 R>>",
		streamOf("/Subtype/Form", "1 beginbfrange <01> <02> <0041> endbfrange")), "/Catalog", "/Catalog/AF[<</F(a.xml)/EF<</F 6 0 R>>>>]", 1))
	f.Fuzz(func(t *testing.T, file string) {
		if got, err := text(file); err == nil {
			require.True(t, utf8.ValidString(got))
		}
		if opened, err := Open([]byte(file)); err == nil {
			_, _ = opened.Attachments(func(string) bool { return true })
		}
	})
}
