bool connected
bool armed
string mode
