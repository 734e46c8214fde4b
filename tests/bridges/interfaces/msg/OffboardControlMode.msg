bool position
bool velocity
