float64 latitude
