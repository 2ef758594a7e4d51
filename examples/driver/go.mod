module example.com/vouchers

go 1.26.0
