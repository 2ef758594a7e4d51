package oracle

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkUnmarshalRecord shows what parsePlain saves. A leading space sends the same record through encoding/json.
func BenchmarkUnmarshalRecord(b *testing.B) {
	const invoice = `{"id":"1041","vendor_id":"V-100","number":"NW-1041","po":"PO-5001","total":"1240.00",` +
		`"iban":"DE89370400440532013000","status":"draft","discount":null,"updated_at":"2026-04-03T09:30:00.123456Z"}`
	for name, data := range map[string][]byte{"plain": []byte(invoice), "general": []byte(" " + invoice)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var r Record
			for b.Loop() {
				if err := r.UnmarshalJSON(data); err != nil {
					b.Fatal(err)
				}
			}
			require.Len(b, r, 9)
		})
	}
}
