package healpatch

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/rogpeppe/go-internal/diff"
)

func header(name string) (git, old, now string) {
	old, now = "a/"+name, "b/"+name
	if quoted := strconv.Quote(old); quoted[1:len(quoted)-1] != old {
		old, now = quoted, strconv.Quote(now)
	}
	return fmt.Sprintf("diff --git %s %s\n", old, now), old, now
}

func textDiff(name, before, after string) string {
	git, old, now := header(name)
	_, hunks, differs := bytes.Cut(diff.Diff(old, []byte(before), now, []byte(after)), []byte("\n"))
	if !differs {
		return ""
	}
	return git + string(hunks)
}

// binaryDiff replaces a file in the form that git apply reads.
func binaryDiff(name string, before, after []byte) string {
	if bytes.Equal(before, after) {
		return ""
	}
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	const lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	blob := func(data []byte) [sha1.Size]byte {
		return sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(data)), data...))
	}
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, _ = packer.Write(after) // a buffer takes everything
	_ = packer.Close()

	git, _, _ := header(name)
	out := fmt.Appendf(nil, "%sindex %x..%x 100644\nGIT binary patch\nliteral %d\n", git, blob(before), blob(after), len(after))
	for line := range slices.Chunk(packed.Bytes(), len(lengths)) {
		out = append(out, lengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var word [4]byte
			copy(word[:], group)
			n, encoded := binary.BigEndian.Uint32(word[:]), [5]byte{}
			for i := 4; i >= 0; i-- {
				encoded[i], n = digits[n%85], n/85
			}
			out = append(out, encoded[:]...)
		}
		out = append(out, '\n')
	}
	return string(out) + "\n"
}
