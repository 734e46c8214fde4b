GeoPoint geo
